edge_sources += files('machine.c', 'measure.c', 'plan.c', 'print.c', 'sample.c', 'solve.c')
