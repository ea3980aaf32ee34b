core_sources += files('certificate.c', 'events.c', 'fields.c', 'fingerprint.c', 'hello.c', 'record.c', 'tls.c')
