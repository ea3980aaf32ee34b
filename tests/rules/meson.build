support_sources += files('rig.c')
unit_tests += ['rules/loader']
unit_tests += ['rules/slips']
