- name: Try the update
  block:
    - name: Try it in the way of its kind
      ansible.builtin.include_tasks: "try_{{ weir_kind }}.yml"
  rescue:
    - name: Note the fault
      ansible.builtin.import_tasks: fault.yml

- name: Gather one report
  ansible.builtin.copy:
    content: >-
      {{ {'newly_blocked': weir_new_blocks | int, 'faults': weir_faults, 'down': weir_down,
          'sensors': dict(weir_up | zip(weir_up | map('extract', hostvars) | map(attribute='weir_trial', default={})))}
         | to_nice_json }}
    dest: "{{ weir_report | realpath }}"
    mode: "0600"
  run_once: true
  delegate_to: localhost
  become: false

- name: Promote it on the canaries, and then on the rest
  ansible.builtin.include_tasks: promote.yml
  loop:
    - "{{ weir_up[:weir_canaries | int] }}"
    - "{{ weir_up[weir_canaries | int:] }}"
  loop_control:
    loop_var: weir_step

- name: Decide once, so that all sensors do the same
  ansible.builtin.set_fact:
    weir_has_succeeded: "{{ weir_goes_on }}"
  run_once: true

- name: Undo it
  when: not weir_has_succeeded
  block:
    - name: Undo it in the way of its kind
      ansible.builtin.include_tasks: "undo_{{ weir_method }}.yml"
  rescue:
    - name: Note the fault
      ansible.builtin.import_tasks: fault.yml

- name: Say what happened
  ansible.builtin.assert:
    that: weir_has_succeeded and not weir_down
    success_msg: "Updated: {{ weir_up | join(', ') }}."
    fail_msg: >-
      {{ ('Updated: ' ~ weir_up | join(', ')) if weir_has_succeeded else 'The update was refused or rolled back' }}.
      New blocks: {{ weir_new_blocks }}; see {{ weir_report }}.
      Faults: {{ weir_faults | join('; ') or 'none' }}.
      Down, and left as they were: {{ weir_down | join(', ') or 'none' }}.
  run_once: true
