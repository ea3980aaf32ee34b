/*
 * The fast lane, for packets that no rule needs to see: TCP's ACKs, the insides of encrypted records, passed
 * flows, and datagrams that need no parser and hold no fast pattern. A resend, a control flag or a record
 * header that looks wrong goes through inspection.
 */
#pragma once

#include "pipeline/needs.h"
#include "prefilter/candidates.h"
#include "prefilter/payload.h"

static ALWAYS_INLINE bool parser_skips(const struct packet *packet, struct flow *flow,
				       enum direction direction)
{
	return protocols[flow->service]->skip(flow->parser, direction, packet_payload(packet));
}

static ALWAYS_INLINE bool takes_segment(struct engine *engine, const struct packet *packet, struct flow *flow,
					enum direction direction, unsigned needs)
{
	if (UNLIKELY(!stream_is_next(&engine->streams, &flow->stream, packet, direction)))
		return false;
	if (packet->payload_len && needs & NEEDS_RECORD_CHECK) {
		if ((needs & NEEDS_TURN_END && flow->last_speaker != 1 + direction) ||
		    !parser_skips(packet, flow, direction))
			return false;
		flow_note_turn(flow, direction, packet->payload_len);
		counter_add(engine->counters, COUNTER_detect_encrypted_bytes, packet->payload_len);
	}
	stream_take_next(&engine->streams, &flow->stream, packet, direction);
	return true;
}

static NEVER_INLINE bool takes_datagram(struct engine *engine, struct packet *packet, struct flow *flow,
					enum direction direction, unsigned needs)
{
	struct match *match = &engine->match;
	if (needs & NEEDS_RECORD_CHECK && !parser_skips(packet, flow, direction))
		return false;
	enum stage stage = trace_stage(engine->tracer, STAGE_filter);
	match->packet = packet;
	match->flow = flow;
	match->ip_proto = IPPROTO_UDP;
	match_set_direction(match, direction);
	prefilter_begin_packet(&engine->prefilter, NULL);
	prefilter_datagram(&engine->prefilter);
	trace_stage(engine->tracer, stage);
	if (UNLIKELY(engine->prefilter.count))
		return !candidates_take(&engine->prefilter);
	counter_add(engine->counters, COUNTER_detect_raw_bytes, packet->payload_len);
	prefilter_count_funnel(&engine->prefilter, engine->counters);
	return true;
}

/* Returns whether that was all. If not, nothing has changed. */
static ALWAYS_INLINE bool fast_lane_takes(struct engine *engine, struct packet *packet, struct flow *flow,
					  enum direction direction)
{
	const unsigned needs = flow->needs[direction];
	if (needs & (NEEDS_EVERY_PACKET | (packet->payload_len ? NEEDS_INSPECTION : 0)) ||
	    UNLIKELY(packet->flags & PACKET_BAD_CHECKSUM ||
		     flow->rules_generation != engine->ruleset->generation))
		return false;
	if (packet_has_usual_flags(packet))
		return takes_segment(engine, packet, flow, direction, needs);
	return needs & NEEDS_RAW_SCAN && packet->payload_len &&
	       takes_datagram(engine, packet, flow, direction, needs);
}
