/* An engine's life: making it with all the memory that it will use, changing its rules, and freeing it. */
#include <stdlib.h>

#include "base/heap.h"
#include "detect/setup.h"
#include "pipeline/audit.h"
#include "pipeline/conclude.h"
#include "pipeline/engine.h"
#include "pipeline/evidence.h"
#include "pipeline/idle.h"
#include "pipeline/needs.h"
#include "pipeline/sinks.h"
#include "pipeline/stream_sink.h"
#include "prefilter/candidates.h"
#include "protocol/worker.h"
#include "verdict/alerts.h"
#include "verdict/blocks.h"
#include "verdict/effort.h"
#include "verdict/event_log.h"
#include "verdict/limit.h"
#include "verdict/pace.h"

/* Flow entries that one tick may look at for expiry. */
enum { EXPIRY_BUDGET = 8 };

/* Made beforehand, so that a worker only exchanges pointers. Flows notice the change at their next packet. */
struct worker_rules {
	const struct ruleset *ruleset;
	struct prefilter_scratch prefilter;
	struct detect_scratch detect;
	struct alert *alerts;
};

struct worker_rules *worker_rules_create(const struct ruleset *ruleset)
{
	struct worker_rules *rules = heap_zalloc(1, sizeof *rules);
	rules->ruleset = ruleset;
	prefilter_scratch_init(&rules->prefilter, ruleset);
	detect_scratch_init(&rules->detect, ruleset);
	rules->alerts = alerts_create(ruleset);
	return rules;
}

static void worker_rules_fini(struct worker_rules *rules)
{
	prefilter_scratch_fini(&rules->prefilter);
	detect_scratch_fini(&rules->detect);
	free(rules->alerts);
}

void worker_rules_destroy(struct worker_rules *rules)
{
	worker_rules_fini(rules);
	free(rules);
}

static struct worker_rules rules_in_force(const struct engine *engine)
{
	return (struct worker_rules){ engine->ruleset, engine->prefilter.scratch, engine->detect.scratch,
				      engine->verdict.alerts };
}

void engine_swap_rules(struct engine *engine, struct worker_rules *rules)
{
	const struct worker_rules old = rules_in_force(engine);
	engine->ruleset = engine->prefilter.ruleset = engine->detect.ruleset = engine->verdict.ruleset =
		rules->ruleset;
	engine->prefilter.scratch = rules->prefilter;
	engine->prefilter.chunk_matcher = NULL;
	engine->detect.scratch = rules->detect;
	engine->verdict.alerts = rules->alerts;
	audit_plan(engine);
	engine->needs_of_all = (uint8_t)needs_of_all(engine);
	engine_set_fields_only(engine, false);
	*rules = old;
}

static void init_stages(struct engine *engine, const struct engine_config *config)
{
	const struct settings *settings = config->settings;
	struct store *store = store_create(settings, config->arena, config->counters, config->frames);
	*engine = (struct engine){
		.match = { .worker = match_worker_create(settings, config->shared, config->arena,
							 config->counters) },
		.settings = settings,
		.counters = config->counters,
		.arena = config->arena,
		.tracer = config->tracer,
		.lane = config->lane,
		.place_flow = config->place_flow,
		.user = config->user,
		.is_inline = config->is_inline,
		.flows = flow_table_create(settings, config->counters, conclude_ended_flow, engine),
		.streams = { settings, config->arena, store, config->counters, &engine->stream_sink,
			     config->is_inline },
		.stream_sink = stream_to_pipeline,
		.stream_scratch = heap_zalloc(MAX_CHUNK, 1),
		.parse = { settings, config->arena, config->counters, protocol_worker_create(settings),
			   .sink = &parse_to_detect, .records = config->events->records },
		.prefilter = { .match = &engine->match, .is_inline = config->is_inline },
		.detect_sink = detect_to_verdict(config->clock_ns),
		.detect = { .match = &engine->match,
			    .prefilter = &engine->prefilter,
			    .settings = settings,
			    .counters = config->counters,
			    .arena = config->arena,
			    .store = store,
			    .parse = &engine->parse,
			    .tracer = config->tracer,
			    .sink = &engine->detect_sink },
		.verdict = { .match = &engine->match,
			     .settings = settings,
			     .counters = config->counters,
			     .arena = config->arena,
			     .events = config->events,
			     .tracer = config->tracer,
			     .is_inline = config->is_inline,
			     .descriptions = descriptions_create(),
			     .effort = { config->clock_ns } },
	};
}

struct engine *engine_create(const struct engine_config *config)
{
	struct engine *engine = heap_zalloc(1, sizeof *engine);
	struct worker_rules *rules = worker_rules_create(config->ruleset);
	init_stages(engine, config);
	detect_init(&engine->detect);
	effort_refill(&engine->verdict);
	engine_swap_rules(engine, rules);
	worker_rules_destroy(rules);
	event_log_attach(config->events, engine->flows);
	if (config->remembers_blocks)
		engine->verdict.blocks = blocks_create(config->settings->why_memory);
	if (config->remembers_blocks && config->settings->why_memory)
		engine->last_match = last_match_create();
	if (engine->flows && config->is_inline)
		flow_table_guard(engine->flows, &idle_guard);
	if (engine->flows && engine->match.worker)
		return engine;
	engine_destroy(engine);
	return NULL;
}

void engine_destroy(struct engine *engine)
{
	if (!engine)
		return;
	if (engine->flows)
		engine_flush(engine);
	flow_table_destroy(engine->flows);
	struct worker_rules rules = rules_in_force(engine);
	worker_rules_fini(&rules);
	descriptions_destroy(engine->verdict.descriptions);
	detect_fini(&engine->detect);
	protocol_worker_destroy(engine->parse.worker);
	match_worker_destroy(engine->match.worker);
	store_destroy(engine->streams.store);
	blocks_destroy(engine->verdict.blocks);
	free(engine->last_match);
	free(engine->stream_scratch);
	free(engine);
}

void engine_normalise(struct engine *engine, bool is_on)
{
	engine->streams.is_inline = is_on && engine->is_inline;
}

enum drop_reason engine_meet_limit(struct engine *engine, const struct packet *packet, enum limit limit)
{
	return limit_meet_undecoded(&engine->verdict, packet, limit);
}

bool engine_can_drop(const struct engine *engine)
{
	return engine->settings->uninspected == UNINSPECTED_DROP ||
	       flow_coverage(&engine->verdict, NULL) > COVERS_NOTHING;
}

bool engine_audits(const struct engine *engine)
{
	return engine->audits;
}

void engine_tick(struct engine *engine, uint64_t now_us)
{
	enum stage stage = trace_stage(engine->tracer, STAGE_flow);
	flow_table_expire(engine->flows, now_us, EXPIRY_BUDGET);
	trace_stage(engine->tracer, stage);
}

void engine_rest(struct engine *engine)
{
	effort_refill(&engine->verdict);
	pace_observe(&engine->verdict, engine->flows, engine->streams.store);
}

void engine_flush(struct engine *engine)
{
	struct event_sink *events = engine->verdict.events;
	bool may_wait = events->may_wait;
	events->may_wait = true;
	flow_table_flush(engine->flows);
	protocol_worker_flush(&engine->parse);
	events->may_wait = may_wait;
}

void engine_set_exemptions(struct engine *engine, const struct exemptions *exemptions)
{
	engine->verdict.exemptions = exemptions;
}

void engine_follow_logs(struct engine *engine)
{
	engine->parse.records = engine->verdict.events->records;
	event_log_attach(engine->verdict.events, engine->flows);
	audit_plan(engine);
	engine->needs_of_all = (uint8_t)needs_of_all(engine);
}

const struct blocks *engine_blocks(const struct engine *engine)
{
	return engine->verdict.blocks;
}

const struct rule_activity *engine_activity(const struct engine *engine)
{
	return engine->detect.scratch.activity;
}

struct flow_table *engine_flows(const struct engine *engine)
{
	return engine->flows;
}
