- name: Hand the wire to a weir with the new configuration
  ansible.builtin.command:
    argv: "{{ weir_ctl + ['upgrade'] }}"
  when: not weir_service.changed
  listen: weir configured
