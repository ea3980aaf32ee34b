- name: Say what replacing a feed takes
  ansible.builtin.set_fact:
    weir_source: "{{ feed }}"
    weir_target: "{{ weir_feed_path }}"
    weir_apply: [dataset, reload, "{{ dataset }}"]
    weir_restore: [dataset, reload, "{{ dataset }}", --force]
    weir_check:
      - --set=datasets.rules.allow-absolute-filenames=yes
      - -S
      - /dev/stdin
    weir_check_input: >-
      alert ip any any -> any any ({{ 'ip.src' if type.startswith('ip') else 'http.uri' }};
      dataset:isset,feed,type {{ type }},load {{ weir_feed_path }}.new; sid:1;)
  vars:
    type: "{{ ((weir_status.stdout | from_json).datasets | selectattr('name', '==', dataset) | first).type }}"

- name: Try the file
  ansible.builtin.import_tasks: try_file.yml
