sources = ['actions.c', 'contents.c', 'http.c', 'make_rules.c', 'make_traffic.c', 'matches.c', 'print.c',
  'reference_test.c', 'run.c']
# zlib, since the engine inflates with another library.
test('reference', executable('reference', sources, link_with: support, dependencies: [test_dep, dependency('zlib')]),
  suite: 'unit', timeout: 600)
