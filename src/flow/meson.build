core_sources += files('barred.c', 'expiry.c', 'history.c', 'index.c', 'lookup.c', 'state.c', 'sweep.c', 'table.c')
