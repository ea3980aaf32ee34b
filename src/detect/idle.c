/* What a drop rule needs of a flow that is idle, or that leaves the table. Only inline workers ask. */
#include "verdict/limit.h"

static bool is_answered(const struct flow *flow)
{
	return flow->packets[TO_SERVER] && flow->packets[TO_CLIENT];
}

static bool keeps_idle(void *user, struct flow *flow)
{
	struct detector *detector = user;
	const struct stream *stream = &flow->stream;
	bool is_diverted = flow->place != PLACE_HOME && flow->place != PLACE_SHED;
	bool is_open = stream_handshaken(stream) && !stream_closed(stream) &&
		       (is_answered(flow) || (flow->last_speaker && !stream_has_fin(stream)));
	if (flow->flags & FLOW_BLOCKED || !(is_open || (is_diverted && is_answered(flow))) ||
	    flow_coverage(detector, flow) == COVERS_NOTHING)
		return false;
	if (detector->events->wants_flows && !flow->detect)
		flow->detect = arena_zalloc(detector->arena, sizeof *flow->detect);
	if (detector->events->wants_flows && flow->detect)
		event_log_flow(detector->events, flow, &flow->detect->logged, true);
	return true;
}

static unsigned bars(void *user, struct flow *flow)
{
	const struct detector *detector = user;
	/* With one direction unseen, no new handshake could ever lift the bar. */
	if (!is_answered(flow) || flow->is_mirrored || !flow->last_speaker || stream_finished(&flow->stream))
		return 0;
	if (flow->flags & FLOW_BLOCKED)
		return ON_BOTH;
	if (flow->flags & (FLOW_PASSED | FLOW_OPAQUE) ||
	    detector->settings->uninspected == UNINSPECTED_PASS ||
	    flow_coverage(detector, flow) < COVERS_PAYLOAD)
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
