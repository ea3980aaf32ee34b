- name: Promote the candidate
  ansible.builtin.command:
    argv: "{{ weir_ctl + ['promote'] }}"

- name: Remember it
  ansible.builtin.set_fact:
    weir_is_promoted: true
