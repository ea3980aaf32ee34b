core_sources += files('delivery.c', 'holes.c', 'payload.c', 'session.c', 'stream.c', 'window.c', 'window_read.c')
