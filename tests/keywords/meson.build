unit_tests += ['keywords/nfa', 'keywords/options', 'keywords/property', 'keywords/state']
