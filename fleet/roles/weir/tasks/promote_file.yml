- name: Keep the old file
  ansible.builtin.command:
    argv: [ln, --force, "{{ weir_target }}", "{{ weir_target }}.old"]

- name: Remember it
  ansible.builtin.set_fact:
    weir_is_promoted: true

- name: Put the new one in its place
  ansible.builtin.command:
    argv: [mv, "{{ weir_target }}.new", "{{ weir_target }}"]

- name: Put it in force
  ansible.builtin.command:
    argv: "{{ weir_ctl + weir_apply }}"
