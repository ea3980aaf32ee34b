# Rules and policy nodes drop one packet of each flow that they block, or each packet where they speak of packets.
- name: Count the drops
  ansible.builtin.command:
    argv: "{{ weir_ctl + ['--json', 'counters', 'drop.'] }}"
  register: weir_counters
  changed_when: false

- name: Keep the count
  ansible.builtin.set_fact:
    weir_counts: "{{ weir_counts | default([]) + [counters['drop.rule'] + counters['drop.policy']] }}"
  vars:
    counters: "{{ weir_counters.stdout | from_json }}"
