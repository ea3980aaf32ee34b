- name: Ask each sensor for its status
  ansible.builtin.command:
    argv: "{{ weir_ctl + ['--json', 'status'] }}"
  register: weir_status
  changed_when: false
  failed_when: false
  ignore_unreachable: true

- name: Go on with those that answer
  ansible.builtin.group_by:
    key: weir_up
  when: weir_status.rc | default(1) == 0
  changed_when: false
