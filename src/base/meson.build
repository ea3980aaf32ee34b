core_sources += files('arena.c', 'counters.c', 'dictionary.c', 'error.c', 'hash.c', 'heap.c', 'limits.c', 'memory.c', 'pages.c', 'pool.c', 'settings.c', 'trace.c', 'syntax.c')
core_sources += files('json.c', 'log.c', 'text.c')
core_sources += files('saved.c')
