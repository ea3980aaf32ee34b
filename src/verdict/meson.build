core_sources += files('action.c', 'alerts.c', 'description.c', 'effort.c', 'event_log.c', 'limit.c', 'nodes.c',
  'pace.c', 'threshold.c')
