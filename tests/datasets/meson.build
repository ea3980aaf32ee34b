unit_tests += ['datasets/dataset']
