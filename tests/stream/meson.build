support_sources += files('wire.c')
unit_tests += ['stream/window', 'stream/payload', 'stream/session', 'stream/receiver']
