unit_tests += ['match/options', 'match/property', 'match/state']
