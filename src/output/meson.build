core_sources += files('community_id.c', 'eve.c', 'eve_alert.c', 'eve_flow.c', 'eve_list.c', 'eve_log.c', 'eve_packet.c',
  'eve_types.c', 'eve_values.c', 'fast.c', 'file_drafts.c', 'file_store.c', 'ipfix.c', 'logs.c', 'outlet.c',
  'outlet_file.c', 'outlet_reader.c', 'output.c', 'pcapng.c', 'queue.c', 'queued.c', 'socket.c', 'stats.c',
  'stats_log.c')
