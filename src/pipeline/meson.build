core_sources += files('admit.c', 'audit.c', 'begin.c', 'chunk.c', 'conclude.c', 'deferred.c', 'evidence.c', 'finish.c',
  'idle.c', 'needs.c', 'parser.c', 'passes.c', 'pipeline.c', 'prefetch.c', 'raw.c', 'readings.c', 'saved_flows.c',
  'segment.c', 'service.c', 'setup.c', 'sinks.c', 'spare.c', 'stream_sink.c', 'trial.c')
