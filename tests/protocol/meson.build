# These link the recorder in the engine's place, as 'name' for name_test.c.
protocol_tests = []
recorder_sources = files('recorder.c')
