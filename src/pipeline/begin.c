#include "pipeline/begin.h"

#include "detect/stream.h"
#include "pipeline/needs.h"
#include "pipeline/trial_steps.h"
#include "prefilter/payload.h"

void regroup_flow(struct engine *engine)
{
	struct flow *flow = engine->match.flow;
	prefilter_group_flow(engine->ruleset, flow);
	flow->coverage = COVERS_UNKNOWN;
	if (UNLIKELY(flow->stream.side[TO_SERVER].window.end | flow->stream.side[TO_CLIENT].window.end))
		detect_fit_windows(&engine->detect);
}

/* The flow is new, or was last inspected under other rules. */
static NEVER_INLINE void meet_rules(struct engine *engine, struct flow *flow)
{
	const struct rule_map *map =
		flow->rules_generation ? ruleset_rule_map(engine->ruleset, flow->rules_generation) : NULL;
	struct flow_storage *storage = flow->storage;
	flow->rules_generation = engine->ruleset->generation;
	flow->needs[TO_SERVER] = flow->needs[TO_CLIENT] = NEEDS_ALL;
	if (!map || !map->has_same_rules) {
		flow->addresses_checked = flow->service_checked = 0;
		if (storage)
			storage->tag_packets = 0;
	} else if (storage && storage->tag_packets) {
		storage->tag_rule = map->new_ids[storage->tag_rule];
	}
	flow_stop_deferring(flow);
	regroup_flow(engine);
}

static NEVER_INLINE void begin_flowless(struct match *match, const struct packet *packet)
{
	match->flowvars = NULL;
	match->direction = TO_SERVER;
	match->source = packet->ip_version ? packet_source(packet) : 0;
	match->destination = packet->ip_version ? packet_destination(packet) : 0;
	match->ip_proto = packet->ip_proto;
	match->source_port = packet->source_port;
	match->destination_port = packet->destination_port;
}

ALWAYS_INLINE void begin_inspection(struct engine *engine, struct packet *packet, struct flow *flow)
{
	struct match *match = &engine->match;
	const struct flow_storage *storage = flow ? flow->storage : NULL;
	assert(packet || flow);
	match->packet = packet;
	match->flow = flow;
	match->time_us = packet ? packet->time_us : flow->last_us;
	match->is_stray = engine->has_seen_payload = false;
	engine->flowvars = storage ? storage->flowvars : NULL;
	prefilter_begin_packet(&engine->prefilter, packet);
	engine->detect.packet_number++;
	engine->detect.written = engine->detect.chunk.len = 0;
	engine->verdict.limit = LIMIT_none;
	if (UNLIKELY(engine->trial))
		trial_begin_packet(engine);
	if (engine->verdict.effort.clock_ns) {
		engine->verdict.effort.started_ns = 0;
		engine->verdict.effort.is_refused = engine->detect.is_out_of_time = false;
		/* A flow that has been expensive is checked at its first step. */
		engine->detect.work = storage && storage->effort_ns ? WORK_LARGE : 0;
	}
	if (UNLIKELY(!flow)) {
		begin_flowless(match, packet);
		return;
	}
	match->flowvars = &engine->flowvars;
	match->ip_proto = flow->ip_proto;
	if (UNLIKELY(flow->rules_generation != engine->ruleset->generation))
		meet_rules(engine, flow);
}
