core_sources += files('addresses.c', 'compile.c', 'coverage.c', 'fast_pattern.c', 'filter.c', 'port_groups.c',
  'rule_map.c', 'secondary.c')
