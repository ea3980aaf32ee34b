support_sources += files('rig.c')
unit_tests += ['detect/engine', 'detect/filter', 'detect/succession']
