edge_sources += files('call.c', 'listing.c', 'policy.c', 'server.c', 'status.c', 'table.c')
