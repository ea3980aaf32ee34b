- name: Copy the new file beside the old
  ansible.builtin.copy:
    src: "{{ weir_source | realpath }}"
    dest: "{{ weir_target }}.new"
    mode: "0644"

- name: Have weir check it
  ansible.builtin.command:
    argv: "{{ [weir_program, '-T'] + weir_check }}"
    stdin: "{{ weir_check_input | default(omit) }}"
  changed_when: false

- name: Learn the usual rate of drops
  ansible.builtin.include_tasks: observe.yml
  vars:
    seconds: "{{ weir_try_seconds }}"
