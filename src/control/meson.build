core_sources += files('load.c', 'reload_report.c', 'summary.c')
edge_sources += files('allowed.c', 'candidate.c', 'cards.c', 'daemon.c', 'describe.c', 'evidence_file.c', 'feeds.c',
  'findings.c', 'links.c', 'log_options.c', 'metrics.c', 'privileges.c', 'promotion.c', 'reload.c', 'run.c',
  'run_state.c', 'state_file.c', 'supervise.c', 'trial_report.c', 'why.c')
subdir('commands')
subdir('config')
subdir('upgrade')
