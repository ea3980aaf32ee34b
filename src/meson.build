core_sources = []
edge_sources = []
foreach folder : ['base', 'decode', 'flow', 'stream', 'protocol', 'rules', 'match', 'mspm', 'detect', 'output', 'control', 'port', 'worker']
  subdir(folder)
endforeach
