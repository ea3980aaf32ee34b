unit_tests += ['mspm/mspm']

benchmark('mspm', executable('mspm_benchmark', 'mspm_benchmark.c', '../base/random.c',
  include_directories: '..', link_args: quick_link, dependencies: [core_dep, dependency('cmocka')]), timeout: 300)
