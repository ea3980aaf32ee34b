core_sources += files('flow_filter.c', 'follow.c', 'header.c', 'options.c', 'profile.c', 'report.c', 'show.c')
