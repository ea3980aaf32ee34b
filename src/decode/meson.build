core_sources += files('checksum.c', 'datagram.c', 'decode.c', 'defrag.c', 'fragments.c', 'ip.c', 'link.c',
  'reject.c', 'sum.c', 'transport.c', 'tunnel.c')
