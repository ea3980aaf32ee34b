core_sources = []
edge_sources = []
foreach folder : ['base', 'decode', 'port', 'stream', 'flow', 'protocol', 'mspm', 'datasets', 'keywords', 'rules', 'compile', 'prefilter',
  'detect', 'verdict', 'output', 'offload', 'pipeline', 'policy', 'explain', 'worker', 'views', 'control',
  'bench', 'plan', 'weirctl']
  subdir(folder)
endforeach
