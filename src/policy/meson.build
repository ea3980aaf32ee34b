core_sources += files('check.c', 'document.c', 'document_read.c', 'expression.c', 'fields.c', 'filter.c', 'graph.c',
  'lists.c', 'print.c', 'rate.c', 'reach.c', 'read.c', 'ring.c', 'rules.c', 'token.c', 'token_keys.c', 'walk.c')
