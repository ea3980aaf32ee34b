support_sources += pigasus_writer
unit_tests += ['offload/lane', 'offload/pigasus']

fake_nic = static_library('fake-nic', 'fake_nic.c', 'bench.c', include_directories: '..',
  link_args: quick_link, dependencies: [edge_dep, dependency('cmocka')])
test('offload/rte_flow', executable('offload_rte_flow', 'rte_flow_test.c', include_directories: '..',
  link_with: fake_nic, link_args: quick_link, dependencies: [edge_dep, dependency('cmocka')]), suite: 'unit', timeout: 300)
