core_sources += files('audit.c', 'body.c', 'charset.c', 'field_table.c', 'frame.c', 'head.c', 'http1.c',
  'http1_exchange.c', 'http2.c', 'message.c', 'ranges.c', 'record.c', 'restate.c', 'snort.c', 'start.c', 'suricata.c',
  'uri.c')
