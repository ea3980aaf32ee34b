core_sources += files('overload.c')
edge_sources += files('balance.c', 'egress.c', 'housekeeping.c', 'inspect.c', 'saved_state.c', 'team.c', 'worker.c')
