- name: Decide once whether to take this step
  ansible.builtin.set_fact:
    weir_takes_step: "{{ weir_goes_on }}"
  run_once: true

- name: Promote and watch
  when: weir_takes_step and inventory_hostname in weir_step
  block:
    - name: Promote it in the way of its kind
      ansible.builtin.include_tasks: "promote_{{ weir_method }}.yml"
    - name: Watch
      ansible.builtin.include_tasks: observe.yml
      vars:
        seconds: "{{ weir_watch_seconds }}"
    - name: Count the drops beyond the rate before the update
      ansible.builtin.set_fact:
        weir_blocks: "{{ [weir_blocks | default(0) | int, (after | int - usual | float) | int] | max }}"
      vars:
        after: "{{ weir_counts[3] - weir_counts[2] }}"
        usual: "{{ (weir_counts[1] - weir_counts[0]) * weir_watch_seconds | int / weir_try_seconds | int }}"
  rescue:
    - name: Note the fault
      ansible.builtin.import_tasks: fault.yml
