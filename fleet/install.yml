# ansible-playbook -i inventory.yml install.yml
- name: Install and configure weir
  hosts: sensors
  gather_facts: false
  roles: [weir]
