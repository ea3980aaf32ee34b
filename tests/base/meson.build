support_sources += files('random.c')
unit_tests += ['base/arena', 'base/ring']
