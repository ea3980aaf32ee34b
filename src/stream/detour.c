/*
 * A connection that comes back from another path. Its segments lie beyond any window that weir has seen, as a
 * decoy's would, and only the receiver can tell the two apart. So one at a time is inspected alone and let by
 * as a probe. The stream moves on when the receiver's ACK agrees with it.
 */
#include "stream/side.h"

enum { PROBE_INTERVAL_US = 1000000 };

static bool is_near(const struct stream_side *side, uint32_t a, uint32_t b)
{
	return a - b <= side->max_window || b - a <= side->max_window;
}

bool detour_probe(const struct half *half, const struct packet *packet, uint32_t seq)
{
	struct stream_side *side = half->side;
	if (!half->context->is_inline || side->flags & SIDE_FIN)
		return false;
	/* Without the receiver's word the stream cannot follow, and each segment stays alone. */
	if (!(side->flags & SIDE_ACKED))
		return seq - side->next_seq > UNKNOWN_WINDOW && side->next_seq - seq > UNKNOWN_WINDOW;
	struct stream_holes *holes = is_near(side, seq, side->next_seq) || is_near(side, seq, side->acked_seq)
					     ? NULL
					     : holes_open(half->context, side);
	if (!holes || (holes->probe_us && seq != holes->probe_seq &&
		       packet->time_us < holes->probe_us + PROBE_INTERVAL_US))
		return false;
	COUNT(half->context->counters, stream_rerouted);
	holes->probe_seq = seq;
	holes->probe_us = max_u64(packet->time_us, 1);
	return true;
}

void detour_confirm(const struct half *half, uint32_t ack)
{
	struct stream_side *side = half->side;
	struct stream_holes *holes = side->holes;
	/* One that is not so far ahead is held, and the ACK is an ordinary claim. */
	if (!holes->probe_us || holes->probe_seq - side->next_seq <= MAX_WINDOW ||
	    !is_near(side, ack, holes->probe_seq) || is_near(side, ack, side->next_seq) ||
	    is_near(side, ack, side->acked_seq) || is_near(side, holes->probe_seq, side->next_seq))
		return;
	while (delivery_skip_hole(half))
		;
	if (side->holes)
		holes_discard(half->context, side);
	delivery_gap(half, ack - side->next_seq);
	side->acked_seq = side->next_seq;
	side->flags &= ~SIDE_CLAIMED;
}
