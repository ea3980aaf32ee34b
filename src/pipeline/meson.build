core_sources += files('admit.c', 'begin.c', 'chunk.c', 'conclude.c', 'deferred.c', 'engine.c', 'finish.c', 'idle.c',
  'needs.c', 'parser.c', 'passes.c', 'pipeline.c', 'prefetch.c', 'raw.c', 'readings.c', 'segment.c', 'service.c',
  'sinks.c', 'stream_sink.c')
