core_sources += files('arena.c', 'counters.c', 'dictionary.c', 'error.c', 'hash.c', 'heap.c', 'json.c', 'limits.c',
  'log.c', 'memory.c', 'pages.c', 'pool.c', 'ring.c', 'saved.c', 'settings.c', 'syntax.c', 'text.c', 'trace.c')
