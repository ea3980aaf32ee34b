# ansible-playbook -i inventory.yml rollout.yml -e rules=FILE_OR_FOLDER
#                                               -e feed=FILE -e dataset=NAME
#                                               -e policy=FILE
- name: Find the sensors that are up
  hosts: sensors
  gather_facts: false
  tasks:
    - name: Check that there is one update
      ansible.builtin.assert:
        that:
          - "[rules is defined, feed is defined, policy is defined] | select | list | length == 1"
          - feed is undefined or dataset is defined
        fail_msg: Give one of -e rules=PATH, -e policy=FILE, and -e feed=FILE with -e dataset=NAME.
        quiet: true
      run_once: true
    - name: Ask them
      ansible.builtin.import_role:
        name: weir
        tasks_from: find
    - name: Check that one answers
      ansible.builtin.assert:
        that: weir_up | length > 0
        fail_msg: No sensor answers.
        quiet: true
      run_once: true

- name: Roll the update out
  hosts: weir_up
  gather_facts: false
  tasks:
    - name: Try, promote, and undo if need be
      ansible.builtin.import_role:
        name: weir
        tasks_from: rollout
