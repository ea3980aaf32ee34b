core_sources += files('changes.c', 'text.c')
