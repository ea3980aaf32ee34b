# Each folder adds its cmocka programs to `unit_tests`, as 'folder/name' for folder/name_test.c.
unit_tests = []
edge_tests = [] # those that need DPDK
support_sources = []
foreach folder : ['base', 'decode', 'flow', 'stream', 'protocol', 'rules', 'datasets', 'keywords', 'mspm', 'detect', 'policy', 'output', 'control', 'port', 'offload', 'worker',
  'plan', 'hostile']
  subdir(folder)
endforeach

test_dep = declare_dependency(include_directories: '.', dependencies: [core_dep, dependency('cmocka')],
  link_args: quick_link)
support = static_library('test-support', support_sources, dependencies: test_dep)
foreach name : unit_tests + edge_tests
  needs = name in edge_tests ? [test_dep, edge_dep] : [test_dep]
  test(name, executable(name.underscorify(), name + '_test.c', link_with: support, dependencies: needs),
    suite: 'unit', timeout: 300)
endforeach

recorder = static_library('recorder', recorder_sources, dependencies: test_dep)
foreach name : protocol_tests
  program = executable('protocol_' + name.underscorify(), 'protocol' / name + '_test.c',
    link_whole: recorder, link_with: support, dependencies: [test_dep, dependency('libbrotlienc'), dependency('zlib')])
  test('protocol' / name, program, suite: 'unit', timeout: 300)
endforeach

subdir('reference')

benchmark('worst cases', executable('worst_case_benchmark', 'hostile/worst_case_benchmark.c',
  link_with: support, dependencies: test_dep), timeout: 300)

subdir('fuzz')
