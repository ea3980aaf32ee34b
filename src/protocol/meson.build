core_sources += files('argument.c', 'fields.c', 'gather.c', 'table.c', 'value.c')
core_sources += files('dns.c')
core_sources += files('tls/certificate.c', 'tls/fields.c', 'tls/fingerprint.c', 'tls/hello.c', 'tls/tls.c')
