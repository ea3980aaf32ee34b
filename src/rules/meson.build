core_sources += files('classes.c', 'dialect.c', 'finish.c', 'header.c', 'loader.c', 'order.c', 'paths.c',
  'punctuation.c', 'selectors.c', 'sets.c', 'statement.c', 'text.c', 'threshold_file.c', 'threshold_scopes.c',
  'tuning.c')
