unit_tests += ['port/capture_file', 'port/cpus']
edge_tests += ['port/device_plan', 'port/preflight', 'port/rss']
