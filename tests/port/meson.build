unit_tests += ['port/cpus']
edge_tests += ['port/rss']
