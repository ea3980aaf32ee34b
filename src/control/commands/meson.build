edge_sources += files('call.c', 'datasets.c', 'listing.c', 'policy.c', 'server.c', 'status.c', 'table.c')
