core_sources += files('fields.c', 'gather.c', 'table.c')
