core_sources += files('candidates.c', 'header.c', 'payload.c')
