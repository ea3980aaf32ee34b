core_sources += files('copies.c', 'delivery.c', 'detour.c', 'holes.c', 'payload.c', 'session.c', 'store.c',
  'state.c', 'window_write.c', 'window_read.c')
core_sources += files('saved_side.c')
core_sources += files('audit/connection.c', 'audit/closing.c', 'audit/handshake.c', 'audit/step.c')
