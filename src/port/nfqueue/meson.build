core_sources += files('numbers.c')
edge_sources += files('channel.c', 'nfqueue.c', 'rejects.c', 'table.c', 'verdicts.c')
