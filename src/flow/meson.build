core_sources += files('barred.c', 'history.c', 'index.c', 'state.c', 'table.c')
