core_sources += files('certificate.c', 'fields.c', 'fingerprint.c', 'hello.c', 'record.c', 'tls.c')
