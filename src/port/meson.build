core_sources += files('capture_file.c', 'capture_map.c', 'cpus.c', 'filter.c', 'link.c', 'pcapng.c', 'spread.c')
edge_sources += files('capture.c', 'claim.c', 'device.c', 'device_plan.c', 'frame.c', 'hairpin.c', 'interface.c',
  'membership.c', 'name.c', 'open.c', 'packet_socket.c', 'plugins.c', 'port.c', 'preflight.c', 'rss.c', 'runtime.c',
  'sysfs.c')
subdir('nfqueue')
