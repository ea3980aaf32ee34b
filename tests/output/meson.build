unit_tests += ['output/json', 'output/queue']
