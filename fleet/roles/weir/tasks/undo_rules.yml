- name: Roll back
  ansible.builtin.command:
    argv: "{{ weir_ctl + ['rollback'] }}"
  when: weir_is_promoted is defined

- name: End the trial, if it has begun
  ansible.builtin.command:
    argv: "{{ weir_ctl + ['try', '--stop'] }}"
  failed_when: false
  when: weir_is_promoted is undefined
