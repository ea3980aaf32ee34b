/* A TCP segment that is not simply the next: what must be weighed before and after its stream takes it. */
#include "detect/readings.h"
#include "verdict/limit.h"

/* Whether the segment may go to the stream of a flow that has barred senders. */
static bool passes_bar(struct detector *detector, struct packet *packet, struct flow *flow,
		       enum direction direction)
{
	bool is_syn = packet->tcp_flags & TCP_SYN;
	if (packet->payload_len && (is_syn || flow->barred & 1U << direction)) {
		COUNT(detector->counters, uninspected_forgotten);
		limit_log(detector, LIMIT_flow_forgotten, LIMIT_BLOCKED, packet, flow);
		packet->drop = DROP_blocked_flow;
		detector->payload_judged = true;
		return false;
	}
	if (packet->payload_len ||
	    stream_answers_syn(&flow->stream, packet, direction, detector->has_two_ports))
		flow_unbar(detector->flows, flow);
	/* An end that still has the old connection answers a SYN with an ACK, and gets a RST (RFC 5961). */
	return is_syn || !flow->barred;
}

void segment_take(struct detector *detector, enum direction direction)
{
	struct packet *packet = detector->match.packet;
	struct flow *flow = detector->match.flow;
	detector->has_two_ports |= packet->port & 1;
	if (UNLIKELY(flow->barred) && !passes_bar(detector, packet, flow, direction))
		return;
	if (!(packet->tcp_flags & TCP_SYN) && stream_is_new(&flow->stream))
		readings_doubt_direction(detector);
	if (UNLIKELY(packet->tcp_flags & TCP_URG) && !readings_note_urgent(detector, direction)) {
		packet->drop = DROP_stream_conflict;
		detector->packet_stray = true;
		return;
	}
	detector->streams.ends_silence = flow_table_was_silent(detector->flows);
	detector->is_unverified = false;
	enum drop_reason drop = stream_segment(&detector->streams, &flow->stream, packet, direction);
	packet->drop = flow->is_mirrored ? DROP_none : (uint8_t)drop;
	detector_keep_facing(detector, direction);
	service_settle_direction(detector);
	if (UNLIKELY(detector->is_unverified) && !packet->drop && segment_is_guarded(detector))
		readings_inspect_alone(detector, detector->match.direction);
}

bool segment_is_guarded(struct detector *detector)
{
	return detector->streams.is_inline &&
	       (detector->settings->uninspected == UNINSPECTED_DROP ||
		flow_coverage(detector, detector->match.flow) >= COVERS_PAYLOAD);
}
