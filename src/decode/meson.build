core_sources += files('audit/icmp.c', 'audit/ipv4.c', 'audit/ipv6.c', 'audit/link.c', 'audit/transport.c',
  'audit/tunnel.c', 'checksum.c', 'datagram.c', 'decode.c', 'defrag.c', 'events.c', 'fragments.c', 'ip.c', 'link.c',
  'reject.c', 'sum.c', 'token.c', 'transport.c', 'tunnel.c')
