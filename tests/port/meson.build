unit_tests += ['port/capture_file', 'port/cpus']
edge_tests += ['port/preflight', 'port/rss']
