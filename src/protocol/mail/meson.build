core_sources += files('mime.c', 'transfer.c')
