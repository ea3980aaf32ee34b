# weir's configuration. `weir --list-settings` shows every setting.
# After a change to the variables, the rules or the logs, run `weirctl reload`; for the rest, `weirctl upgrade`.

# Kernel interfaces or PCI addresses. Two run inline; one is a passive sensor.
# Check them with `weir -c /etc/weir/weir.yaml --preflight`.
port:
  # first: eth1
  # second: eth2

# On a Linux router, the firewall's queues instead; see nfqueue.md.
nfq:
  # queues: 0

vars:
  address-groups:
    HOME_NET: "[192.168.0.0/16,10.0.0.0/8,172.16.0.0/12]"
    EXTERNAL_NET: "!$HOME_NET"

# Suricata, Snort 2 and Snort 3 rules, in any mix.
rule-files:
  - /var/lib/weir/rules

workers:
  count: 1

# Each worker's memory. By default the workers share half of the machine's.
# memory: 2gb

# Prometheus metrics, on loopback unless `address` says otherwise.
metrics:
  # port: 9917

default-log-dir: /var/log/weir
state:
  promoted: /var/lib/weir/data/weir.promoted
pid-file: /run/weir/weir.pid
control:
  socket: /run/weir/weir.sock
run-as:
  user: weir
