# Installing.
weir_package: "" # a .deb on this machine, from tools/package; empty leaves the installed one
weir_rules: "" # a file or folder with the first rules; later ones come by rollout.yml
weir_settings: {} # merged over the following, as /etc/weir/weir.yaml
weir_base_settings:
  rule-files: [/var/lib/weir/rules]
  default-log-dir: /var/log/weir
  pid-file: /run/weir/weir.pid
  control: {socket: /run/weir/weir.sock}
  state: {promoted: /var/lib/weir/data/weir.promoted}
  run-as: {user: weir}
  sensor-name: "{{ inventory_hostname }}"

# Rolling out.
weir_try_seconds: 300 # how long a candidate runs beside the rules in force
weir_watch_seconds: 60 # how long each step is watched after it is promoted
weir_max_new_blocks: 0 # in the whole fleet
weir_canaries: 1
weir_report: weir-report.json # on this machine

# Where things are on a sensor.
weir_program: weir
weir_ctl: [weirctl, --socket, /run/weir/weir.sock]
weir_config: /etc/weir/weir.yaml
weir_stage: /var/lib/weir/staged
weir_feed_path: "/var/lib/weir/data/{{ feed | basename }}"
weir_policy_path: /etc/weir/policy.yaml
