core_sources += files('addresses.c', 'compare.c', 'compile.c', 'coverage.c', 'fast_pattern.c', 'filter.c', 'merge.c',
  'port_groups.c', 'rule_map.c', 'secondary.c')
