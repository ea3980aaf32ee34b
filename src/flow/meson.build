core_sources += files('flow.c', 'index.c', 'table.c')
