core_sources += files('describe.c', 'exchange.c', 'formats.c', 'write.c')
