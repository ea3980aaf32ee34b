unit_tests += ['mspm/mspm']
