# Two tenants on one trunk. Their addresses, sids and flowbits may be the same.
#   weir -c configs/policy/tenants.yaml -i PORT -i PORT
flow:
  vlan: yes  # or equal addresses and ports on two VLANs would be one flow

policy:
  initial:
    - {filter: {vlans: [10]}, id: 10}
    - {filter: {vlans: [20]}, id: 20}
    - {id: drop}
  nodes:
    # This tenant wants attacks on its one network blocked.
    - {id: 10, rules: [web.rules], vars: {HOME_NET: 10.1.0.0/16}, match: drop, mismatch: out}

    # This one only wants to hear of them.
    - id: 20
      rules: [web.rules, dns.rules]
      vars: {HOME_NET: [10.1.0.0/16, 10.2.0.0/16]}
      match: out
      mismatch: out
