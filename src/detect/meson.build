core_sources += files('body.c', 'buffers.c', 'evaluate.c', 'lookback.c', 'message.c', 'message_rules.c', 'packet.c',
  'pending.c', 'setup.c', 'stream.c', 'trial.c')
