core_sources += files('action.c', 'alerts.c', 'blocks.c', 'changes.c', 'description.c', 'effort.c', 'event_log.c',
  'exemptions.c', 'limit.c', 'nodes.c', 'pace.c', 'threshold.c')
