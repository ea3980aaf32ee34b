core_sources += files('community_id.c', 'eve.c', 'eve_log.c', 'eve_types.c', 'fast.c', 'ipfix.c', 'outlet.c', 'outlet_file.c',
  'outlet_reader.c', 'output.c', 'pcapng.c', 'queue.c', 'queued.c', 'socket.c', 'stats.c')
core_sources += files('stats_log.c')
