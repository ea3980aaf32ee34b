unit_tests += ['output/json', 'output/queue', 'output/record']
