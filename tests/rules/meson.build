support_sources += files('rig.c')
unit_tests += ['rules/loader']
