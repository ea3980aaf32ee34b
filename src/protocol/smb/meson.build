core_sources += files('dcerpc.c', 'describe.c', 'files.c', 'log.c', 'log1.c', 'log2.c', 'rpc.c', 'rpc_fragments.c',
  'rpc_keywords.c', 'rpc_record.c', 'session.c', 'smb.c', 'smb1.c', 'smb2.c')
