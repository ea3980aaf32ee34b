/* Makes an engine, with all the memory that it will use, and frees it. */
#include <stdlib.h>

#include "base/heap.h"
#include "detect/detector.h"

static void allocate_scratch(struct detector *detector)
{
	const struct settings *settings = detector->settings;
	detector->kept = heap_zalloc(settings->max_watches, sizeof *detector->kept);
	detector->scratch = heap_zalloc(SCRATCH_BYTES, 1);
	detector->service_scratch = heap_zalloc(MAX_DELIVERY, 1);
	detector->raw_reach.scratch = heap_zalloc(settings->stream_window + MAX_RULE_SPAN + MAX_DELIVERY, 1);
	for (unsigned i = 0; i < MESSAGE_STREAMS; i++)
		detector->body_reach[i].scratch =
			heap_zalloc(settings->body_window + MAX_RULE_SPAN + BODY_SLACK + MAX_DELIVERY, 1);
	detector->descriptions = descriptions_create();
}

static void free_scratch(struct detector *detector)
{
	detector_fit(detector, NULL);
	free(detector->kept);
	free(detector->scratch);
	free(detector->service_scratch);
	free(detector->raw_reach.scratch);
	for (unsigned i = 0; i < MESSAGE_STREAMS; i++)
		free(detector->body_reach[i].scratch);
	descriptions_destroy(detector->descriptions);
}

struct engine *engine_create(const struct engine_config *config)
{
	const struct settings *settings = config->settings;
	struct engine *engine = heap_zalloc(1, sizeof *engine);
	struct detector *detector = &engine->detector;
	struct store *store = store_create(settings, config->arena, config->counters, config->frames);
	*detector = (struct detector){
		.settings = settings,
		.counters = config->counters,
		.arena = config->arena,
		.store = store,
		.events = config->events,
		.profile = config->profile,
		.effort = { config->clock_ns },
		.lane = config->lane,
		.explanation = config->explanation,
		.is_inline = config->is_inline,
		.match = { .worker = match_worker_create(settings, config->shared, config->arena,
							 config->counters),
			   .view = fields_view,
			   .may_search = config->clock_ns ? effort_allows_search : NULL },
		.parse = { settings, config->arena, config->counters, protocol_worker_create(settings),
			   .records = config->events->records },
		.streams = { settings, config->arena, store, config->counters, &detector->sink,
			     config->is_inline },
		.sink = service_sink,
	};
	effort_refill(detector);
	detector_fit(detector, config->ruleset);
	allocate_scratch(detector);
	engine->place_flow = config->place_flow;
	engine->user = config->user;
	engine->detector.flows = flow_table_create(settings, config->counters, engine_end_flow, detector);
	if (detector->flows && config->is_inline)
		flow_table_guard(detector->flows, &idle_guard);
	if (engine->detector.flows && detector->match.worker)
		return engine;
	engine_destroy(engine);
	return NULL;
}

void engine_destroy(struct engine *engine)
{
	if (!engine)
		return;
	if (engine->detector.flows) {
		engine_flush(engine);
		flow_table_destroy(engine->detector.flows);
	}
	free_scratch(&engine->detector);
	protocol_worker_destroy(engine->detector.parse.worker);
	match_worker_destroy(engine->detector.match.worker);
	store_destroy(engine->detector.store);
	free(engine);
}
