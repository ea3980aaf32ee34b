weir_kind: "{{ 'rules' if rules is defined else 'feed' if feed is defined else 'policy' }}"
weir_method: "{{ 'rules' if weir_kind == 'rules' else 'file' }}"
weir_up: "{{ groups.sensors | select('in', groups.weir_up | default([])) | list }}" # in the inventory's order
weir_down: "{{ groups.sensors | difference(weir_up) | sort }}"
# A sensor that has left the play could no longer be reached.
weir_faults: >-
  {{ weir_up | map('extract', hostvars) | selectattr('weir_fault', 'defined') | map(attribute='weir_fault') | list
     + weir_up | difference(ansible_play_hosts) | map('regex_replace', '$', ' was lost, and may have the update') | list }}
weir_new_blocks: "{{ weir_up | map('extract', hostvars) | map(attribute='weir_blocks', default=0) | map('int') | sum }}"
weir_goes_on: "{{ not weir_faults and weir_new_blocks | int <= weir_max_new_blocks | int }}"
