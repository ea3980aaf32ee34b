core_sources += files('load.c', 'reload_report.c', 'summary.c')
edge_sources += files('cards.c', 'daemon.c', 'feeds.c', 'links.c', 'metrics.c', 'privileges.c', 'reload.c', 'run.c',
  'run_state.c', 'state_file.c', 'supervise.c')
subdir('commands')
subdir('config')
subdir('upgrade')
