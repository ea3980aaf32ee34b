core_sources += files('kerberos.c', 'names.c')
