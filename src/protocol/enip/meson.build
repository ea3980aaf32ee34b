core_sources += files('cip.c', 'enip.c', 'record.c')
