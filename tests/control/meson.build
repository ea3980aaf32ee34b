edge_tests += ['control/summary']
