core_sources += files('dcerpc.c', 'rpc.c', 'rpc_fragments.c', 'rpc_keywords.c',
  'session.c', 'smb.c', 'smb1.c', 'smb2.c')
