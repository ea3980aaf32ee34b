core_sources += files('follow.c', 'header.c', 'options.c', 'profile.c', 'report.c', 'show.c')
