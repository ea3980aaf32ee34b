core_sources += files('checksum.c', 'datagram.c', 'decode.c', 'defrag.c', 'fragments.c', 'ip.c', 'link.c',
  'reject.c', 'sum.c', 'transport.c', 'tunnel.c')
core_sources += files('events.c', 'audit/icmp.c', 'audit/ipv4.c', 'audit/ipv6.c', 'audit/link.c', 'audit/transport.c',
  'audit/tunnel.c')
