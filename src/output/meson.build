core_sources += files('community_id.c', 'eve.c', 'fast.c', 'json.c', 'log.c', 'log_file.c', 'output.c', 'queue.c',
  'record.c', 'text.c')
