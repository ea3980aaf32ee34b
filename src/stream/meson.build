core_sources += files('audit/closing.c', 'audit/connection.c', 'audit/handshake.c', 'audit/step.c', 'copies.c',
  'delivery.c', 'detour.c', 'holes.c', 'payload.c', 'saved_side.c', 'session.c', 'state.c', 'store.c', 'window_read.c',
  'window_write.c')
