edge_tests += ['plan/solve']
