core_sources += files('community_id.c', 'eve.c', 'eve_log.c', 'eve_types.c', 'fast.c', 'ipfix.c', 'outlet.c', 'outlet_file.c',
  'outlet_reader.c', 'output.c', 'pcapng.c', 'queue.c', 'queued.c', 'socket.c', 'stats.c')
core_sources += files('eve_alert.c', 'eve_flow.c', 'eve_list.c', 'eve_packet.c', 'eve_values.c', 'stats_log.c')
core_sources += files('file_drafts.c', 'file_store.c')
