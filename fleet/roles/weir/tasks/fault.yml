- name: Note the fault
  ansible.builtin.set_fact:
    weir_fault: >-
      {{ inventory_hostname }}: {{ ansible_failed_task.name }}:
      {{ ansible_failed_result.stderr | default(ansible_failed_result.msg, true) }}
