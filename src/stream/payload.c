/*
 * Decides where a segment's bytes belong. Inline, every byte that the receiver may yet take is forwarded in
 * one version only, so it does not matter which copy the receiver prefers, or which segments it discards.
 *
 *   in order                           delivered, whatever window was offered
 *   past a hole                        forwarded and kept; with no room dropped (passive: holes become gaps)
 *   past every window ever offered     dropped, but for the probes of detour.c
 *   past a FIN that was reached        dropped, until the FIN is acknowledged: else it would split a match
 *   resent, acknowledged               passes
 *   resent, unacknowledged             dropped if it differs (passive: the first copy wins)
 *   over bytes kept past a hole        dropped if it differs (passive: it wins if it is in order)
 *   resent, first copy not held        inspected alone; dropped if more than a window behind
 *   before the SYN, or in a gap        dropped: else a forged SYN or ACK would smuggle bytes in
 *
 * None is dropped from a flow that the sink does not guard.
 */
#include "stream/side.h"

struct segment {
	uint32_t seq;
	struct span bytes;
	uint32_t lost; /* more bytes, which the capture cut off */
};

static uint32_t segment_len(const struct segment *segment)
{
	return (uint32_t)segment->bytes.len + segment->lost;
}

static void segment_skip(struct segment *segment, uint64_t len)
{
	len = min_u64(len, segment_len(segment));
	size_t captured = min_u64(len, segment->bytes.len);
	span_take(&segment->bytes, captured);
	segment->lost -= (uint32_t)(len - captured);
	segment->seq += (uint32_t)len;
}

static void segment_skip_to(struct segment *segment, uint32_t seq)
{
	if (seq_distance(seq, segment->seq) > 0)
		segment_skip(segment, seq - segment->seq);
}

static enum drop_reason uninspected(const struct stream_context *context)
{
	return context->settings->uninspected == UNINSPECTED_DROP ? DROP_uninspected : DROP_none;
}

enum drop_reason payload_stray(const struct half *half, const struct packet *packet, enum drop_reason reason)
{
	struct stream_sink *sink = half->context->sink;
	if (sink->stray && packet->payload_len)
		sink->stray(sink, half->direction);
	return reason && half->context->is_inline && !half_is_guarded(half) ? DROP_none : reason;
}

static void note_unverified(const struct half *half, const struct packet *packet)
{
	struct stream_sink *sink = half->context->sink;
	if (sink->unverified && packet->payload_len && half->context->is_inline)
		sink->unverified(sink);
}

static enum drop_reason refuse_conflict(const struct half *half, const struct packet *packet)
{
	COUNT(half->context->counters, stream_conflict);
	return !half->context->is_inline || half_is_guarded(half) ? DROP_stream_conflict
								  : payload_stray(half, packet, DROP_none);
}

static enum drop_reason refuse_out_of_window(const struct half *half, const struct packet *packet)
{
	COUNT(half->context->counters, stream_out_of_window);
	return payload_stray(half, packet, DROP_stream_ambiguous);
}

/* RFC 9293 section 3.8.4: it may carry one byte of garbage, just before the next. */
static bool is_keep_alive(const struct stream_side *side, const struct segment *segment)
{
	return segment_len(segment) == 1 && segment->seq + 1 == side->next_seq;
}

static bool in_unseen(const struct stream_side *side, const struct segment *segment)
{
	const struct stream_holes *holes = side->holes;
	return holes && holes->unseen_seq != holes->unseen_end_seq &&
	       seq_distance(segment->seq, holes->unseen_end_seq) < 0 &&
	       seq_distance(segment->seq + segment_len(segment), holes->unseen_seq) > 0;
}

/* Checks the part of a resend that the window holds, or makes it agree where it is allowed to differ. */
static enum drop_reason check_first_copy(const struct half *half, struct packet *packet,
					 const struct segment *segment, bool may_differ)
{
	const struct window *window = &half->side->window;
	uint32_t behind = half->side->next_seq - segment->seq;
	struct span old = { segment->bytes.data, min_u64(segment->bytes.len, behind) };
	uint64_t offset = window->end - behind;
	if (window_equals(window, offset, old))
		return DROP_none;
	if (!may_differ)
		return refuse_conflict(half, packet);
	if (half_is_guarded(half)) {
		uint8_t *place = packet->data + (old.data - packet->data);
		memmove(place, window_read(window, offset, offset + old.len, place), old.len);
		packet->flags |= PACKET_REWRITTEN;
	}
	return DROP_none;
}

/* Inspects the part of a segment that lies before `next_seq`. */
static enum drop_reason check_resend(const struct half *half, struct packet *packet, struct segment segment)
{
	struct stream_context *context = half->context;
	const struct stream_side *side = half->side;
	const struct window *window = &side->window;
	COUNT(context->counters, stream_resent);
	bool keep_alive = is_keep_alive(side, &segment);
	if (keep_alive && side->acked_seq == side->next_seq)
		return DROP_none;
	bool before_start = side->next_seq - segment.seq > window->end;
	if (before_start ? side->flags & SIDE_SYN : in_unseen(side, &segment))
		return refuse_out_of_window(half, packet);
	if (!before_start || side->flags & SIDE_ACKED)
		segment_skip_to(&segment, side->acked_seq);
	if (!segment.bytes.len || segment.seq == side->next_seq || side->flags & SIDE_ENCRYPTED)
		return before_start ? payload_stray(half, packet, DROP_none) : DROP_none;
	uint64_t held = window->end - window->start;
	if (side->next_seq - segment.seq > held) {
		/* No honest sender has more than a window in flight; this one pushed the copy out. */
		if (side->flags & SIDE_ACKED && side->next_seq - segment.seq > side->max_window)
			return refuse_out_of_window(half, packet);
		COUNT(context->counters, stream_unchecked);
		if (payload_stray(half, packet, uninspected(context)))
			return DROP_uninspected;
		note_unverified(half, packet);
		segment_skip_to(&segment, side->next_seq - (uint32_t)held);
	}
	/* Only an ACK tells a keep-alive from a second version of the last byte. */
	return check_first_copy(half, packet, &segment, keep_alive && !(side->flags & SIDE_ACKED));
}

/* Delivers a segment that starts at or before `next_seq`, with what it unlocks. */
static void deliver_in_order(const struct half *half, struct segment segment, void *frame)
{
	struct stream_side *side = half->side;
	for (;;) {
		segment_skip_to(&segment, side->next_seq);
		if (!segment_len(&segment) || side->flags & SIDE_DISCARDED)
			return;
		const struct held *first = holes_find(side->holes, side->next_seq);
		uint32_t hole = first ? first->seq - side->next_seq : UINT32_MAX;
		if (segment.bytes.len)
			delivery_bytes(half,
				       (struct span){ segment.bytes.data, min_u64(segment.bytes.len, hole) },
				       frame);
		else
			delivery_gap(half, (uint32_t)min_u64(segment.lost, hole));
		delivery_drain(half);
	}
}

/* A passive sensor cannot ask for a segment again, so it stops waiting for what lies before. */
static void give_up_holes(const struct half *half, const struct segment *segment, void *frame)
{
	struct stream_side *side = half->side;
	const struct held *first;
	while ((first = holes_find(side->holes, side->next_seq)) &&
	       seq_distance(first->seq, segment->seq) <= 0)
		delivery_skip_hole(half);
	if (seq_distance(segment->seq, side->next_seq) > 0)
		delivery_gap(half, segment->seq - side->next_seq);
	deliver_in_order(half, *segment, frame);
}

static enum drop_reason keep_for_later(const struct half *half, const struct packet *packet,
				       const struct segment *segment)
{
	struct stream_context *context = half->context;
	struct stream_side *side = half->side;
	const bool was_holding = side_holds(side);
	if (!holes_keep(context, side, segment->seq, segment->bytes, segment->lost)) {
		COUNT(context->counters, stream_no_room);
		if (!context->is_inline)
			give_up_holes(half, segment, packet->frame);
		return !context->is_inline || half_is_guarded(half) ? DROP_stream_no_room
								    : payload_stray(half, packet, DROP_none);
	}
	COUNT(context->counters, stream_out_of_order);
	side->holes->follows_silence |= context->ends_silence && !was_holding;
	delivery_settle_claim(half);
	if (side_holds(side) && (side->holes->follows_silence || !(side->flags & SIDE_ACKED)))
		note_unverified(half, packet);
	/* Until the receiver is heard, the hole may be a decoy's doing, and these the bytes that it takes
	 * next. */
	if (context->is_inline)
		return side->flags & SIDE_ACKED ? DROP_none : payload_stray(half, packet, DROP_none);
	/* No ACK may come to close a hole that only the capture has. */
	while (side_holds(side) && side->holes->reserved > context->settings->stream_unacked)
		delivery_skip_hole(half);
	return DROP_none;
}

static enum drop_reason check_shrunken(const struct half *half)
{
	const struct window *window = &half->side->window;
	if (!window->shrunk || window->end - window->start >= half->context->settings->stream_window)
		return DROP_none;
	COUNT(half->context->counters, stream_shrunken);
	return uninspected(half->context);
}

/* If it is held too, its receiver gets one version even where weir took its window for too small. */
static enum drop_reason take_probe(const struct half *half, const struct packet *packet,
				   const struct segment *segment)
{
	struct stream_side *side = half->side;
	if (side->flags & SIDE_ACKED && segment->seq - side->next_seq <= MAX_WINDOW) {
		if (!holes_agree(side->holes, segment->seq, segment->bytes, false))
			return refuse_conflict(half, packet);
		if (!holes_keep(half->context, side, segment->seq, segment->bytes, segment->lost))
			return payload_stray(half, packet, DROP_stream_no_room);
	}
	note_unverified(half, packet);
	return payload_stray(half, packet, DROP_none);
}

static enum drop_reason take_irregular(const struct half *half, struct packet *packet, struct segment segment)
{
	struct stream_context *context = half->context;
	struct stream_side *side = half->side;
	/* A sensor that stops seeing ACKs must still follow the sender past a hole. */
	bool continues = !context->is_inline && side_holds(side) && segment.seq == side->holes->end_seq;
	bool is_far_behind =
		side->flags & SIDE_ACKED && seq_distance(side->acked_seq, segment.seq) > side->max_window;
	bool is_in_window = continues || side_is_in_window(side, segment.seq);
	if ((!is_in_window || is_far_behind) && detour_probe(half, packet, segment.seq))
		return take_probe(half, packet, &segment);
	if (!is_in_window)
		return refuse_out_of_window(half, packet);
	int64_t ahead = seq_distance(segment.seq, side->next_seq);
	enum drop_reason reason = ahead < 0 ? check_resend(half, packet, segment) : DROP_none;
	if (ahead + segment_len(&segment) <= 0)
		return reason;
	if (context->is_inline && side->flags & SIDE_FIN)
		return side->flags & SIDE_FIN_ACKED ? payload_stray(half, packet, reason)
						    : refuse_out_of_window(half, packet);
	if (side->holes && seq_distance(segment.seq + segment_len(&segment), side->holes->fin_seq) > 0)
		side->holes->has_fin = false;
	segment_skip_to(&segment, side->next_seq);
	/* Most receivers hand on a segment in order as it is, and only then look at what they hold. */
	bool wins = ahead <= 0 && !context->is_inline;
	if (!holes_agree(side->holes, segment.seq, segment.bytes, wins) && !reason)
		reason = refuse_conflict(half, packet);
	if (!reason)
		reason = check_shrunken(half);
	if (reason && context->is_inline)
		return reason;
	if (ahead > 0) {
		enum drop_reason kept = keep_for_later(half, packet, &segment);
		return reason ? reason : kept;
	}
	deliver_in_order(half, segment, packet->frame);
	return reason;
}

enum drop_reason payload_take(const struct half *half, struct packet *packet, uint32_t seq)
{
	const struct stream_side *side = half->side;
	if (LIKELY(seq == side->next_seq && !side->holes && !packet->payload_lost && !side->window.shrunk &&
		   !(side->flags & SIDE_FIN))) {
		delivery_bytes(half, packet_payload(packet), packet->frame);
		return DROP_none;
	}
	return take_irregular(half, packet,
			      (struct segment){ seq, packet_payload(packet), packet->payload_lost });
}
