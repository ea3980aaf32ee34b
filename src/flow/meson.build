core_sources += files('barred.c', 'state.c', 'index.c', 'table.c')
