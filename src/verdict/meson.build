core_sources += files('coverage.c', 'description.c', 'event_log.c', 'limit.c', 'pace.c', 'threshold.c')
