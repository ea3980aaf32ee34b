#include "pipeline/conclude.h"

#include "offload/offload.h"
#include "pipeline/begin.h"
#include "pipeline/evidence.h"
#include "pipeline/finish.h"
#include "pipeline/raw.h"
#include "pipeline/readings.h"
#include "pipeline/service.h"
#include "pipeline/trial_steps.h"
#include "verdict/action.h"
#include "verdict/blocks.h"
#include "verdict/effort.h"
#include "verdict/event_log.h"
#include "verdict/limit.h"
#include "verdict/nodes.h"

void conclude_matches(struct engine *engine)
{
	enum stage stage = trace_stage(engine->tracer, STAGE_alert);
	if (engine->verdict.graph)
		nodes_decide_late(&engine->verdict);
	else
		actions_apply(&engine->verdict);
	trace_stage(engine->tracer, stage);
}

void conclude_drop(struct engine *engine)
{
	struct verdict *verdict = &engine->verdict;
	const struct packet *packet = engine->match.packet;
	event_log_drop(verdict->events, packet, engine->match.flow, verdict->blocker);
	if (!verdict->has_new_blocker || (packet->drop != DROP_rule && packet->drop != DROP_policy))
		return;
	verdict->has_new_blocker = false;
	blocks_count_drop(verdict->blocks, verdict->blocker->sid);
	if (engine->last_match)
		evidence_keep(engine);
}

ALWAYS_INLINE void conclude_flow_state(struct engine *engine)
{
	struct flow *flow = engine->match.flow;
	struct flow_storage *storage =
		flow->storage || !engine->flowvars ? flow->storage : limit_storage(&engine->verdict);
	if (storage) {
		storage->flowvars = engine->flowvars;
		flow->flags |= storage->on_ack[!engine->packet_direction];
	} else if (engine->flowvars) {
		flowvars_free(engine->arena, engine->flowvars);
		engine->flowvars = NULL;
	}
}

/* Decides whatever still waits, and frees the flow's parser and flowbits. */
static void end_inspection(struct engine *engine)
{
	finish_rules(engine);
	if (UNLIKELY(engine->match.flow->has_readings))
		readings_end(engine);
	if (engine->verdict.alert_count)
		conclude_matches(engine);
	if (!engine->match.packet && engine->verdict.effort.started_ns)
		effort_charge(&engine->verdict);
	if (engine->flowvars && engine->verdict.events->wants_flows &&
	    flow_storage_get(engine->match.flow, engine->arena))
		engine->match.flow->storage->logged.flowvars = engine->flowvars;
	else if (engine->flowvars)
		flowvars_free(engine->arena, engine->flowvars);
	engine->flowvars = NULL;
}

static NEVER_INLINE void bypass_flow(struct engine *engine, struct flow *flow)
{
	if (engine->trial)
		trial_hand_over(engine);
	end_inspection(engine);
	flow->blocker_sid = flow->storage ? flow->storage->blocker_sid : 0;
	finish_storage(engine, true);
	flow->flags |= FLOW_DECIDED;
	if (flow->flags & FLOW_BLOCKED)
		stream_discard(&engine->streams, &flow->stream);
	else
		for (unsigned direction = 0; direction < 2 && flow->ip_proto == IPPROTO_TCP; direction++)
			stream_set_encrypted(&engine->streams, &flow->stream, direction, true);
}

ALWAYS_INLINE void conclude_decided_flow(struct engine *engine)
{
	struct flow *flow = engine->match.flow;
	if (UNLIKELY(engine->lane) && flow->flags & FLOW_ENCRYPTED &&
	    offload_lane_passes_encrypted(engine->lane, flow))
		flow->flags |= FLOW_PASSED;
	if (UNLIKELY(flow->flags & (FLOW_BLOCKED | FLOW_PASSED)))
		bypass_flow(engine, flow);
}

/* Inspects what waits behind holes, which nothing will fill now. */
static void flush_stream(struct engine *engine, struct stream *stream)
{
	engine->parse.inflated = 0;
	while (stream_skip_hole(&engine->streams, stream, TO_SERVER) ||
	       stream_skip_hole(&engine->streams, stream, TO_CLIENT))
		service_settle_direction(engine);
	for (unsigned direction = 0; direction < 2; direction++)
		if (stream->side[direction].window.end)
			raw_service(engine, direction);
}

void conclude_ended_flow(void *user, struct flow *flow)
{
	struct engine *engine = user;
	struct graph_hooks *graph = engine->verdict.graph;
	if (flow->flags & FLOW_OFFERED)
		offload_lane_forget(engine->lane, flow);
	if (graph) {
		graph->flow_ends(graph, flow, flow_index(engine->flows, flow));
		engine_set_fields_only(engine, false);
	}
	if (flow->last_speaker && !flow_is_answered(flow))
		COUNT(engine->counters, flow_one_way);
	if (!(flow->flags & FLOW_DECIDED)) {
		begin_inspection(engine, NULL, flow);
		match_set_direction(&engine->match, TO_SERVER);
		if (flow->ip_proto == IPPROTO_TCP)
			flush_stream(engine, &flow->stream);
		end_inspection(engine);
	}
	if (engine->verdict.events->wants_flows)
		event_log_flow(engine->verdict.events, flow, flow->storage ? &flow->storage->logged : NULL,
			       engine->is_inline);
	engine->match.flow = flow;
	finish_storage(engine, false);
	stream_discard(&engine->streams, &flow->stream);
}
