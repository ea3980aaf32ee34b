core_sources += files('follow.c', 'header.c', 'report.c', 'show.c', 'trace.c')
