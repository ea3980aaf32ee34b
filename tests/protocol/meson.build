# These link the recorder in the engine's place, as 'name' for name_test.c.
protocol_tests = []
recorder_sources = files('logged.c', 'recorder.c', 'wire.c')
protocol_tests += ['ftp', 'http2', 'http_fields', 'http_framing', 'http_inflate', 'mail']
protocol_tests += ['dns', 'enip', 'industrial', 'quic', 'services', 'sip', 'smb', 'ssh', 'tls']
