- name: Say what replacing a policy graph takes
  ansible.builtin.set_fact:
    weir_source: "{{ policy }}"
    weir_target: "{{ weir_policy_path }}"
    weir_apply: [upgrade]
    weir_restore: [upgrade]
    weir_check: [--skip-unsupported, -c, "{{ weir_config }}", -c, "{{ weir_policy_path }}.new"]

- name: Try the file
  ansible.builtin.import_tasks: try_file.yml
