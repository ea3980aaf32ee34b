support_sources += files('craft.c')
unit_tests += ['decode/checksum', 'decode/decode', 'decode/defrag', 'decode/reject']
