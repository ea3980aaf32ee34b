support_sources += files('wire.c')
unit_tests += ['stream/window', 'stream/payload', 'stream/session', 'stream/receiver']

benchmark('reassembly', executable('reassembly_benchmark', 'reassembly_benchmark.c', 'wire.c',
  include_directories: '..', link_args: quick_link, dependencies: [core_dep, dependency('cmocka')]), timeout: 300)
