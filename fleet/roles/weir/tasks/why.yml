- name: Ask why
  ansible.builtin.command:
    argv: "{{ weir_ctl + ['why', address] }}"
  register: weir_why
  changed_when: false
  failed_when: false
  ignore_unreachable: true

- name: Show the answer
  ansible.builtin.debug:
    msg: "{{ weir_why.stdout_lines if weir_why.rc | default(1) == 0 else 'no answer: ' ~ weir_why.stderr | default(weir_why.msg, true) }}"
