#include "pipeline/idle.h"

#include "pipeline/stages.h"
#include "verdict/event_log.h"
#include "verdict/limit.h"

static bool keeps_idle(void *user, struct flow *flow)
{
	struct engine *engine = user;
	const struct stream *stream = &flow->stream;
	bool is_diverted = flow->place != PLACE_HOME && flow->place != PLACE_SHED;
	bool is_open = stream_handshaken(stream) && !stream_closed(stream) &&
		       (flow_is_answered(flow) || (flow->last_speaker && !stream_has_fin(stream)));
	struct graph_hooks *graph = engine->verdict.graph;
	is_open |= graph && graph->knows_open(graph, flow_index(engine->flows, flow));
	if (flow->flags & FLOW_BLOCKED || !(is_open || (is_diverted && flow_is_answered(flow))) ||
	    flow_coverage(&engine->verdict, flow) == COVERS_NOTHING)
		return false;
	if (engine->verdict.events->wants_flows && flow_storage_get(flow, engine->arena))
		event_log_flow(engine->verdict.events, flow, &flow->storage->logged, true);
	return true;
}

static unsigned bars(void *user, struct flow *flow)
{
	const struct engine *engine = user;
	/* With one direction unseen, no new handshake could ever lift the bar. */
	if (!flow_is_answered(flow) || flow->is_mirrored || !flow->last_speaker ||
	    stream_finished(&flow->stream))
		return 0;
	if (flow->flags & FLOW_BLOCKED)
		return ON_BOTH;
	if (flow->flags & (FLOW_PASSED | FLOW_ENCRYPTED) ||
	    engine->settings->uninspected == UNINSPECTED_PASS ||
	    flow_coverage(&engine->verdict, flow) < COVERS_PAYLOAD)
		return 0;
	if (stream_closed(&flow->stream))
		return ON_BOTH;
	const struct protocol *protocol = protocols[flow->service];
	if (!protocol || !protocol->open_message)
		return 1U << (flow->last_speaker - 1);
	return protocol->open_message(flow->parser, TO_SERVER) ||
			       protocol->open_message(flow->parser, TO_CLIENT)
		       ? ON_BOTH
		       : 0;
}

const struct flow_guard idle_guard = { keeps_idle, bars };
