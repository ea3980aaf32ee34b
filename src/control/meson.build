core_sources += files('config.c', 'config_file.c', 'load.c', 'options.c', 'reload_report.c', 'summary.c')
edge_sources += files('cards.c', 'commands.c', 'links.c', 'listing.c', 'metrics.c', 'policy_commands.c',
  'privileges.c', 'reload.c', 'run.c', 'server.c', 'status.c', 'supervise.c')
