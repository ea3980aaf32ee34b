support_sources += files('forge.c', 'gate.c', 'receiver.c', 'story.c', 'talk.c', 'text.c', 'worst_cases.c')
unit_tests += ['hostile/evasion', 'hostile/limits']
