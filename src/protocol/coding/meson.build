core_sources += files('brotli.c', 'deflate.c', 'inflate.c', 'zstd.c')
