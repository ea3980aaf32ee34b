support_sources += files('forge.c', 'gate.c')
