unit_tests += ['flow/table']
