/*
 * Moves a direction's `next_seq` on, telling the sink. The sink may discard the stream or mark it encrypted,
 * so nothing read from a side is trusted across a call to it.
 */
#include "stream/side.h"

/* The newest delivery stays, with a whole window before it, so that rules can be tried again later. */
static ALWAYS_INLINE void trim_before(const struct stream_context *context, struct stream_side *side,
				      uint64_t newest_len)
{
	const struct settings *settings = context->settings;
	uint64_t most = side->flags & SIDE_ACKED ? settings->stream_unacked : settings->stream_history;
	uint64_t keep = max_u64(settings->stream_window + side->window.span + newest_len,
				min_u64(side->next_seq - side->acked_seq, most));
	if (side->window.end - side->window.start >= keep && LIKELY(!context->keeps_all))
		window_trim(context->store, &side->window, side->window.end - keep);
}

ALWAYS_INLINE void delivery_acknowledge(const struct stream_context *context, struct stream_side *side,
					uint32_t ack)
{
	const bool was_awaited = stream_keeps_for_ack(side, context->settings);
	side->acked_seq = ack;
	if (was_awaited)
		trim_before(context, side, window_last_len(&side->window));
}

static inline void advance(struct stream_side *side, uint32_t len)
{
	side->next_seq += len;
	/* New bytes show that the connection outlived the sender's RST or FIN. */
	side->flags &= ~(SIDE_RESET | SIDE_FIN | SIDE_FIN_ACKED);
	if (UNLIKELY(side->next_seq - side->acked_seq > MAX_WINDOW))
		side->acked_seq = side->next_seq - MAX_WINDOW;
}

ALWAYS_INLINE void delivery_keep(const struct stream_context *context, struct stream_side *side,
				 struct span bytes, void *frame)
{
	if (side->flags & SIDE_ENCRYPTED) {
		side->window.start = side->window.end += bytes.len;
	} else {
		trim_before(context, side, 0);
		window_append(context->store, &side->window, bytes, frame);
	}
	advance(side, (uint32_t)bytes.len);
}

void delivery_bytes(const struct half *half, struct span bytes, void *frame)
{
	delivery_keep(half->context, half->side, bytes, frame);
	half->context->sink->data(half->context->sink, half->direction, bytes, frame);
}

void delivery_gap(const struct half *half, uint32_t len)
{
	struct stream_context *context = half->context;
	if (half->side->flags & SIDE_DISCARDED)
		return;
	COUNT(context->counters, stream_gap);
	counter_add(context->counters, COUNTER_stream_gap_bytes, len);
	window_clear(context->store, &half->side->window, len);
	advance(half->side, len);
	context->sink->gap(context->sink, half->direction, len);
}

static void reach_fin(const struct half *half)
{
	if (half->side->flags & (SIDE_FIN | SIDE_DISCARDED))
		return;
	half->side->flags |= SIDE_FIN;
	half->context->sink->close(half->context->sink, half->direction);
}

void delivery_drain(const struct half *half)
{
	struct stream_side *side = half->side;
	struct held *first;
	while ((first = holes_find(side->holes, side->next_seq)) && first->seq == side->next_seq) {
		holes_take(half->context, side->holes, first);
		if (first->len > first->lost)
			delivery_bytes(half, (struct span){ first->data, first->len - first->lost }, NULL);
		if (first->lost)
			delivery_gap(half, first->lost);
		arena_free(half->context->arena, first);
	}
	struct stream_holes *holes = side->holes;
	if (holes && holes->has_fin && seq_distance(holes->fin_seq, side->next_seq) <= 0) {
		holes->has_fin = false;
		if (holes->fin_seq == side->next_seq)
			reach_fin(half);
	}
	if (holes &&
	    side->next_seq - holes->unseen_end_seq > MAX_WINDOW) /* before the numbers come round again */
		holes->unseen_seq = holes->unseen_end_seq;
	if (holes && !holes->root && side->next_seq - holes->probe_seq <= side->max_window)
		holes->probe_us = 0;
	if (holes && !holes->root)
		holes->follows_silence = false;
	holes_tidy(half->context, side);
}

/* Where the first hole ends, if there is one. */
static bool first_hole_end(const struct stream_side *side, uint32_t *seq)
{
	const struct held *first = holes_find(side->holes, side->next_seq);
	if (!first && !(side->holes && side->holes->has_fin))
		return false;
	*seq = first ? first->seq : side->holes->fin_seq;
	return true;
}

bool delivery_skip_hole(const struct half *half)
{
	struct stream_side *side = half->side;
	uint32_t end;
	if (!first_hole_end(side, &end))
		return false;
	if (side->flags & SIDE_SYN || side->window.end)
		delivery_gap(half, end - side->next_seq);
	else /* a stream met in the middle simply starts here */
		side->next_seq = side->acked_seq = end;
	delivery_drain(half);
	return true;
}

static void note_unseen(struct stream_side *side, uint32_t end)
{
	struct stream_holes *holes = side->holes;
	if (holes->unseen_seq == holes->unseen_end_seq || end - holes->unseen_seq > MAX_WINDOW)
		holes->unseen_seq = side->next_seq;
	holes->unseen_end_seq = end;
}

static bool sender_reached(const struct stream_side *side, uint32_t seq)
{
	const struct stream_holes *holes = side->holes;
	return holes && ((holes->root && seq_distance(seq, holes->end_seq) <= 0) ||
			 (holes->has_fin && seq_distance(seq, holes->fin_seq) <= 1));
}

void delivery_settle_claim(const struct half *half)
{
	struct stream_side *side = half->side;
	if (!(side->flags & SIDE_CLAIMED) || !sender_reached(side, side->claimed_seq))
		return;
	uint32_t end;
	while (first_hole_end(side, &end) && seq_distance(end, side->claimed_seq) <= 0) {
		note_unseen(side, end);
		delivery_skip_hole(half);
		bool all = seq_distance(side->claimed_seq, side->next_seq) >= 0;
		side->acked_seq = all ? side->next_seq : side->claimed_seq;
	}
	if (seq_distance(side->claimed_seq, side->next_seq) <= 0)
		side->flags &= ~SIDE_CLAIMED;
}

void delivery_fin(const struct half *half, uint32_t seq)
{
	struct stream_side *side = half->side;
	if (seq == side->next_seq) {
		reach_fin(half);
		return;
	}
	if (side->flags & (SIDE_FIN | SIDE_DISCARDED) || seq_distance(seq, side->next_seq) < 0 ||
	    !side_is_in_window(side, seq))
		return;
	struct stream_holes *holes = holes_open(half->context, side);
	if (holes) {
		holes->has_fin = true;
		holes->fin_seq = seq;
		delivery_settle_claim(half);
	}
}
