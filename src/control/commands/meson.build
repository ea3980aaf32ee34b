edge_sources += files('call.c', 'changes.c', 'datasets.c', 'listing.c', 'policy.c', 'server.c', 'status.c', 'table.c')
