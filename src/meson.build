core_sources = []
edge_sources = []
foreach folder : ['base', 'decode', 'flow', 'stream', 'protocol', 'rules', 'keywords', 'mspm', 'detect', 'verdict', 'explain', 'policy', 'output', 'control', 'port', 'offload', 'worker', 'weirctl']
  subdir(folder)
endforeach
