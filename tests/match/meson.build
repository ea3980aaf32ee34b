unit_tests += ['match/nfa', 'match/options', 'match/property', 'match/state']
