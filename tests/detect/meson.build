support_sources += files('rig.c')
unit_tests += ['detect/arrears', 'detect/engine', 'detect/filter', 'detect/succession']
