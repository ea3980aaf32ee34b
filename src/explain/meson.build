core_sources += files('follow.c', 'header.c', 'report.c', 'show.c', 'options.c', 'profile.c')
