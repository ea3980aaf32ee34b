core_sources += files('config.c', 'config_file.c', 'load.c', 'options.c', 'summary.c')
edge_sources += files('run.c')
edge_sources += files('cards.c')
