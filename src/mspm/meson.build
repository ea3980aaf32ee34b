core_sources += files('compile.c', 'hyperscan.c', 'masks.c', 'masks_avx2.c', 'masks_avx512.c', 'anchored.c', 'rarity.c',
  'scan.c', 'scan_avx2.c', 'scan_avx512.c', 'search.c', 'sketch.c', 'tables.c')
