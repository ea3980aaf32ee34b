edge_sources += files('handover.c', 'launcher.c', 'message.c', 'takeover.c')
