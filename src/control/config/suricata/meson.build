core_sources += files('answers.c', 'interfaces.c', 'keys.c', 'outputs.c', 'protocols.c', 'report.c', 'translation.c',
  'tree.c')
