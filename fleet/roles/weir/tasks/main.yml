- name: Install the package
  when: weir_package | length > 0
  block:
    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ weir_package | realpath }}"
        dest: /var/cache/weir.deb
        mode: "0644"
    - name: Install it, which upgrades a running weir in place
      ansible.builtin.apt:
        deb: /var/cache/weir.deb

- name: Give a new sensor its first rules
  ansible.builtin.copy:
    src: "{{ weir_rules | realpath }}{{ '/' if weir_rules is directory else '' }}"
    dest: /var/lib/weir/rules/
    mode: "0644"
    force: false
  when: weir_rules | length > 0

- name: Write the configuration, if weir accepts it
  ansible.builtin.copy:
    content: "{{ weir_base_settings | combine(weir_settings, recursive=true) | to_nice_yaml(indent=2) }}"
    dest: "{{ weir_config }}"
    mode: "0644"
    validate: "{{ weir_program }} -T --skip-unsupported -c %s"
  notify: weir configured

- name: Run weir, now and at boot
  ansible.builtin.systemd:
    name: weir
    enabled: true
    state: started
  register: weir_service
