core_sources += files('config.c', 'file.c', 'options.c')
subdir('suricata')
