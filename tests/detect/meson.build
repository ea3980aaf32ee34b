support_sources += files('rig.c')
unit_tests += ['detect/deferred', 'detect/engine', 'detect/filter', 'detect/reload']
