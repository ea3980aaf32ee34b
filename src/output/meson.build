core_sources += files('community_id.c', 'dns.c', 'eve.c', 'event.c', 'fast.c', 'ipfix.c', 'json.c', 'log.c', 'outlet.c',
  'outlet_file.c', 'outlet_reader.c', 'output.c', 'pcapng.c', 'queue.c', 'record.c', 'socket.c', 'text.c', 'values.c')
