core_sources += files('admit.c', 'audit.c', 'begin.c', 'chunk.c', 'conclude.c', 'deferred.c', 'finish.c', 'idle.c',
  'needs.c', 'parser.c', 'passes.c', 'pipeline.c', 'prefetch.c', 'raw.c', 'readings.c', 'saved_flows.c', 'segment.c',
  'service.c', 'setup.c', 'sinks.c', 'stream_sink.c')
