core_sources += files('addresses.c', 'alerts.c', 'arrears.c', 'candidates.c', 'companion.c', 'effort.c', 'engine.c', 'fields.c', 'filter.c', 'idle.c',
  'message.c', 'message_watch.c', 'nodes.c', 'packet.c', 'port_groups.c', 'prefetch.c', 'profile.c',
  'raw.c', 'readings.c', 'segment.c', 'ruleset.c', 'service.c', 'setup.c', 'succession.c', 'trigger.c', 'watch.c')
