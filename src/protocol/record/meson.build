core_sources += files('exchange.c', 'formats.c', 'describe.c', 'write.c')
