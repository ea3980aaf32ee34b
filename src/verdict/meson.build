core_sources += files('coverage.c', 'limit.c', 'pace.c', 'threshold.c')
