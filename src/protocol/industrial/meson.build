core_sources += files('dnp3.c', 'modbus.c')
