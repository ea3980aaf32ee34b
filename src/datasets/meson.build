core_sources += files('catalog.c', 'contents.c', 'dataset.c', 'definition.c', 'entry.c', 'feed.c', 'geoip.c',
  'reputation.c', 'save.c', 'table.c')
