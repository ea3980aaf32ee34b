core_sources += files('config.c', 'file.c', 'help.c', 'options.c')
subdir('suricata')
