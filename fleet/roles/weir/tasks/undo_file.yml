- name: Restore the old file, and put it in force
  ansible.builtin.command:
    argv: "{{ item }}"
  loop:
    - [cp, --remove-destination, "{{ weir_target }}.old", "{{ weir_target }}.new"]
    - [mv, "{{ weir_target }}.new", "{{ weir_target }}"]
    - "{{ weir_ctl + weir_restore }}"
  when: weir_is_promoted is defined
