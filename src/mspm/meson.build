core_sources += files('compile.c', 'hyperscan.c', 'masks.c', 'masks_avx2.c', 'pinned.c', 'rarity.c', 'scan.c', 'sketch.c', 'scan_avx2.c',
  'search.c', 'tables.c')
