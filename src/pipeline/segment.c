#include "pipeline/segment.h"

#include "pipeline/readings.h"
#include "pipeline/service.h"
#include "verdict/exemptions.h"
#include "verdict/limit.h"

/* Whether the segment may go to the stream of a flow that has barred senders. */
static bool passes_bar(struct engine *engine, struct packet *packet, struct flow *flow,
		       enum direction direction)
{
	bool is_syn = packet->tcp_flags & TCP_SYN;
	if (exemptions_cover(engine->verdict.exemptions, packet, 0)) {
		flow_unbar(engine->flows, flow);
		return true;
	}
	if (packet->payload_len && (is_syn || flow->barred & 1U << direction)) {
		COUNT(engine->counters, uninspected_forgotten);
		limit_log(&engine->verdict, LIMIT_flow_forgotten, LIMIT_BLOCKED, packet, flow);
		packet->drop = DROP_blocked_flow;
		engine->has_seen_payload = true;
		return false;
	}
	if (packet->payload_len ||
	    stream_answers_syn(&flow->stream, packet, direction, engine->has_two_ports))
		flow_unbar(engine->flows, flow);
	/* An end that still has the old connection answers a SYN with an ACK, and gets a RST (RFC 5961). */
	return is_syn || !flow->barred;
}

NEVER_INLINE void segment_take(struct engine *engine)
{
	struct packet *packet = engine->match.packet;
	struct flow *flow = engine->match.flow;
	const enum direction direction = engine->match.direction;
	engine->has_two_ports |= packet->port & 1;
	if (UNLIKELY(flow->barred) && !passes_bar(engine, packet, flow, direction))
		return;
	if (!(packet->tcp_flags & TCP_SYN) && stream_is_new(&flow->stream))
		readings_doubt_direction(engine);
	if (UNLIKELY(packet->tcp_flags & TCP_URG) && !readings_note_urgent(engine, direction)) {
		packet->drop = DROP_stream_conflict;
		engine->match.is_stray = true;
		return;
	}
	engine->streams.ends_silence = flow_table_was_silent(engine->flows);
	engine->is_unverified = false;
	enum drop_reason drop = stream_segment(&engine->streams, &flow->stream, packet, direction);
	packet->drop = flow->is_mirrored ? DROP_none : (uint8_t)drop;
	match_keep_direction(&engine->match, direction);
	service_settle_direction(engine);
	if (UNLIKELY(engine->is_unverified) && !packet->drop && engine->streams.is_inline &&
	    limit_drops_ambiguous(&engine->verdict))
		readings_inspect_alone(engine, engine->match.direction);
}
