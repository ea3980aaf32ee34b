support_sources += files('rig.c')
unit_tests += ['detect/deferred', 'detect/engine', 'detect/fast_lane', 'detect/filter', 'detect/reload']
