# Each protocol gets its own treatment, and DNS does not queue behind downloads.
#   weir -c configs/policy/protocols.yaml -i PORT -i PORT
policy:
  initial:
    - {filter: "port 53", id: 20, priority: high}
    - {filter: "tcp port 80", id: 10}
    - {id: 1}
  nodes:
    - {id: 1, filter: "udp port 69", match: drop, mismatch: out}

    # Web attacks are logged; only an overlong URI is dropped.
    - {id: 10, rules: [web.rules], match: 11, mismatch: 11}
    - {id: 11, fields: {http.uri: 2048}, match: drop, mismatch: out}

    # A name server may get five times its usual load.
    - {id: 20, rate: {count: packets, per: service, baseline: 5}, match: drop, mismatch: 21}
    - {id: 21, rules: [dns.rules], match: drop, mismatch: out}
