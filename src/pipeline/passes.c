#include "pipeline/passes.h"

#include "pipeline/begin.h"
#include "pipeline/pipeline.h"
#include "pipeline/prefetch.h"
#include "verdict/blocks.h"
#include "verdict/event_log.h"
#include "verdict/exemptions.h"
#include "verdict/nodes.h"
#include "verdict/pace.h"

void engine_set_hooks(struct engine *engine, struct graph_hooks *hooks)
{
	engine->prefilter.graph = engine->verdict.graph = hooks;
}

void engine_prefetch(struct engine *engine, const struct packet *packets, unsigned count, uint32_t *hashes)
{
	struct lookups lookups;
	pace_observe(&engine->verdict, engine->flows, engine->streams.store);
	prefetch_burst(engine, packets, count, &lookups);
	memcpy(hashes, lookups.hashes, count * sizeof *hashes);
}

bool engine_admit(struct engine *engine, struct packet *packet, uint32_t hash, struct flow **found)
{
	enum direction direction = TO_SERVER;
	prefetch_mapped(packet);
	struct flow *flow = *found = flow_tracks(packet)
					     ? flow_get(engine->flows, packet, hash,
							flow_prefetch(engine->flows, hash), &direction)
					     : NULL;
	if (!pipeline_admit(engine, packet, flow, direction))
		return false;
	/* The flow counts as placed, even if no node ever examines it. */
	if (flow && !flow->rules_generation)
		begin_inspection(engine, packet, flow);
	return true;
}

uint32_t engine_flow_index(const struct engine *engine, const struct flow *flow)
{
	return flow_index(engine->flows, flow);
}

bool engine_examine(struct engine *engine, struct packet *packet, struct flow *flow, bool fields_only)
{
	enum stage stage = trace_stage(engine->tracer, STAGE_filter);
	engine_set_fields_only(engine, fields_only);
	pipeline_examine(engine, packet, flow, flow ? flow_direction(flow, packet) : TO_SERVER);
	trace_stage(engine->tracer, stage);
	return engine->verdict.alert_count;
}

unsigned engine_decide_node(struct engine *engine, unsigned node)
{
	return nodes_decide(&engine->verdict, node);
}

void engine_conclude(struct engine *engine, bool is_dropped)
{
	if (UNLIKELY(engine->verdict.alert_count))
		nodes_conclude(&engine->verdict, is_dropped);
	pipeline_conclude(engine);
}

bool engine_drop_by_node(struct engine *engine, struct packet *packet, const struct flow *flow, uint16_t node)
{
	struct verdict *verdict = &engine->verdict;
	if (exemptions_cover(verdict->exemptions, packet, 0))
		return false;
	packet->drop = DROP_policy;
	if (!verdict->alert_count)
		blocks_add(verdict->blocks, packet, flow, &(struct block_cause){ DROP_policy, .node = node });
	if (event_drop_is_due(verdict->events, DROP_policy, packet->time_us))
		event_emit_drop(verdict->events, packet, flow, NULL, node);
	return true;
}
