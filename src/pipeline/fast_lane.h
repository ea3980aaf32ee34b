/*
 * The fast lane, for TCP segments in order that no rule needs to see: ACKs, the insides of encrypted records,
 * and passed flows. A resend, a control flag or a record header that looks wrong goes through inspection.
 */
#pragma once

#include "pipeline/needs.h"

/* Returns whether that was all. If not, nothing has changed. */
static ALWAYS_INLINE bool fast_lane_takes(struct engine *engine, const struct packet *packet,
					  struct flow *flow, enum direction direction)
{
	const unsigned needs = flow->needs[direction];
	const bool has_payload = packet->payload_len;
	if (needs & (NEEDS_EVERY_PACKET | (has_payload ? NEEDS_INSPECTION : 0)) ||
	    !packet_has_usual_flags(packet) ||
	    UNLIKELY(packet->flags & PACKET_BAD_CHECKSUM ||
		     flow->rules_generation != engine->ruleset->generation ||
		     !stream_is_next(&engine->streams, &flow->stream, packet, direction)))
		return false;
	if (has_payload && needs & NEEDS_RECORD_CHECK) {
		if ((needs & NEEDS_TURN_END && flow->last_speaker != 1 + direction) ||
		    !protocols[flow->service]->skip(flow->parser, direction, packet_payload(packet)))
			return false;
		flow_note_turn(flow, direction, packet->payload_len);
		counter_add(engine->counters, COUNTER_detect_encrypted_bytes, packet->payload_len);
	}
	stream_take_next(&engine->streams, &flow->stream, packet, direction);
	return true;
}
