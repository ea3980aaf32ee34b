/*
 * With many flows, fetching a parser, its message and its body costs a tiny segment more than scanning it
 * does. So where the parser allows, such segments wait in the raw window and go to it together, which gains a
 * fifth on 64-byte frames. No verdict waits: no rule is pending on those bytes, each has been through the raw
 * scan, which has the body's patterns too, and a segment that holds any pattern takes the others along at
 * once.
 */
#pragma once

#include "pipeline/stages.h"

/* Whether the packet leaves the flow's deferred bytes as they are, or may join them. */
static inline bool deferred_admit(const struct flow *flow, const struct packet *packet,
				  enum direction direction)
{
	const struct span bytes = packet_payload(packet);
	return !bytes.len ||
	       (flow->deferred + bytes.len <= flow->max_deferred && flow->last_speaker == 1 + direction &&
		!(flow->defers_to_line_end && memchr(bytes.data, '\n', bytes.len)));
}

/* Gives the parser a chunk that raw rules have seen, now or later. Only the next segment in order may wait:
 * any other may be followed at once by a gap or a close. */
void deferred_parse(struct engine *engine, struct span bytes, bool may_wait);
/* Parses what waits, in a flow that has a `max_deferred`. */
void deferred_flush(struct engine *engine);
