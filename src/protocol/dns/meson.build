core_sources += files('dns.c', 'record.c')
