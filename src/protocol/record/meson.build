core_sources += files('formats.c', 'record.c', 'write.c')
