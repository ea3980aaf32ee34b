core_sources += files('anchored.c', 'compile.c', 'hyperscan.c', 'masks.c', 'masks_avx2.c', 'rarity.c', 'scan.c',
  'scan_avx2.c', 'search.c', 'sketch.c', 'tables.c')
