support_sources += files('circuit.c')
unit_tests += ['policy/graph', 'policy/interpreter', 'policy/ring']

benchmark('policy', executable('policy_benchmark', 'policy_benchmark.c', 'circuit.c', '../base/random.c',
  include_directories: '..', link_args: quick_link, dependencies: [core_dep, dependency('cmocka')]), timeout: 300)
