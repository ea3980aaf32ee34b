# A sieve: each stage lets less through to a dearer one.
#   weir -c configs/policy/sieve.yaml -i PORT -i PORT
policy:
  initial:
    - {id: 1}
  nodes:
    # Headers first: networks that are never welcome, and TFTP.
    - {id: 1, filter: {addresses: {file: unwelcome.txt}}, match: drop, mismatch: 2}
    - {id: 2, filter: "udp port 69", match: drop, mismatch: 3}

    # Floods are shed before they cost any reassembly.
    - {id: 3, rate: {count: flows, per: source, limit: 100}, match: drop, mismatch: 4}

    # Overflows, whatever their bytes are.
    - id: 4
      fields:
        http.method: 16
        http.uri: 2048
        http.request_header: 4096
        dns.query: 200
        ftp.command_data: 512
        smtp.command_data: 512
      match: drop
      mismatch: 5

    # Known attacks. Every alert of this set becomes a drop.
    - {id: 5, rules: [web.rules, dns.rules], match: drop, mismatch: out}
