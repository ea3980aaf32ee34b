core_sources += files('exchange.c', 'formats.c', 'record.c', 'write.c')
