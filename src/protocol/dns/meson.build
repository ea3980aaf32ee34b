core_sources += files('dns.c', 'fields.c', 'record.c', 'wire.c')
