unit_tests += ['mspm/mspm']

benchmark('mspm', executable('mspm_benchmark', 'mspm_benchmark.c', '../base/random.c',
  include_directories: '..', link_args: '-fno-lto', dependencies: [core_dep, dependency('cmocka')]), timeout: 300)
