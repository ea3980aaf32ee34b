core_sources += files('compile.c', 'hyperscan.c', 'masks.c', 'masks_avx2.c', 'anchored.c', 'rarity.c',
  'scan.c', 'scan_avx2.c', 'search.c', 'sketch.c', 'tables.c')
