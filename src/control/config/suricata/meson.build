core_sources += files('interfaces.c', 'keys.c', 'outputs.c', 'report.c', 'translation.c', 'tree.c')
