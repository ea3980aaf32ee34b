edge_tests += ['worker/team']
