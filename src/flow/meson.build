core_sources += files('flow.c', 'table.c')
