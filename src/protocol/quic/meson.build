core_sources += files('google.c', 'initial.c', 'quic.c', 'record.c')
