# ansible-playbook -i inventory.yml why.yml -e address=10.0.0.5
- name: Ask every sensor why a host is blocked
  hosts: sensors
  gather_facts: false
  tasks:
    - name: Ask them
      ansible.builtin.import_role:
        name: weir
        tasks_from: why
