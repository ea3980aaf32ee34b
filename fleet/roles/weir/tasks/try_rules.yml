- name: Clear the last candidate's files
  ansible.builtin.file:
    path: "{{ weir_stage }}"
    state: absent

- name: Copy the rules
  ansible.builtin.copy:
    src: "{{ rules | realpath }}{{ '/' if rules is directory else '' }}"
    dest: "{{ weir_stage }}/"
    mode: "0644"
    directory_mode: "0755"

- name: Start the trial
  ansible.builtin.command:
    argv: "{{ weir_ctl + ['try', weir_stage] }}"

- name: Let it run
  ansible.builtin.include_tasks: observe.yml
  vars:
    seconds: "{{ weir_try_seconds }}"

- name: Ask for its report
  ansible.builtin.command:
    argv: "{{ weir_ctl + ['--json', 'try', '--report'] }}"
  register: weir_answer
  changed_when: false

- name: Keep the report
  ansible.builtin.set_fact:
    weir_trial: "{{ weir_answer.stdout | from_json }}"
    weir_blocks: "{{ (weir_answer.stdout | from_json).newly_blocked.flows }}"
