core_sources += files('barred.c', 'state.c', 'history.c', 'index.c', 'table.c')
