core_sources += files('control.c', 'data.c', 'expect.c', 'transaction.c')
