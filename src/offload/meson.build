core_sources += files('filters.c', 'lane.c', 'pigasus_device.c', 'pigasus_hints.c', 'pigasus_ring.c')
edge_sources += files('card.c', 'control.c', 'installer.c', 'pattern.c', 'pigasus_port.c', 'probe.c')
