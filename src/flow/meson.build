core_sources += files('barred.c', 'flow.c', 'index.c', 'table.c')
