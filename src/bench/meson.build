edge_sources += files('baseline.c', 'memory_port.c', 'meter.c', 'playback.c', 'schedule.c')
