core_sources += files('certificate.c', 'fields.c', 'fingerprint.c', 'hello.c', 'tls.c')
