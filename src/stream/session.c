/*
 * TCP's control flags. There is no state machine for the connection: each direction is anchored by its own
 * SYN, or by the first ACK or bytes seen, so split handshakes, one-way flows and flows met in the middle need
 * no cases of their own. Since any one end may lie, what loses state needs the word of both:
 *
 * - An ACK of bytes not seen is only a claim, until the sender is seen to have got as far.
 * - An ACK on a segment outside its own window acknowledges nothing. Inline, a control flag from the wrong
 *   side of the wire is ignored. One that is right in every way cannot be told from the receiver's own.
 * - A RST or FIN shortens the flow's timeout, and new bytes undo it; inline, none may follow a FIN. Windows
 * are freed when both FINs are acknowledged. The payload of a RST enters no stream.
 * - A SYN with a new number starts a new connection only if the other end has reset the old one,
 *   has closed it and acknowledged this end's FIN, or answers.
 * - Urgent data stays in the stream. The engine follows the other reading.
 * - A segment whose TTL is under LOW_TTL and under half of its sender's highest enters no stream, and is
 *   dropped unless it is a bare ACK. Some senders do lower it (BGP), so its resend passes.
 */
#include "stream/side.h"

enum { SEQ_AT = 4, ACK_AT = 8, WINDOW_AT = 14, OPTIONS_AT = 20 };
enum { OPTION_END, OPTION_NOP, OPTION_SCALE = 3, OPTION_SCALE_LEN = 3 };
enum { MAX_SCALE = 14, SCALE_NONE = UINT8_MAX }; /* RFC 7323 section 2.3 */
enum { LOW_TTL = 16, MIN_WINDOW = UINT16_MAX };

static uint32_t header_word(const struct packet *packet, size_t at)
{
	return load_be32(packet->data + packet->l4 + at);
}

static uint32_t payload_size(const struct packet *packet)
{
	return packet->payload_len + packet->payload_lost;
}

static uint32_t first_seq(const struct stream_side *side)
{
	return side->next_seq - (uint32_t)side->window.end;
}

static bool is_unused(const struct stream_side *side)
{
	return !side->window.end && !side->holes;
}

static void anchor(struct stream_side *side, uint32_t seq)
{
	side->next_seq = side->acked_seq = seq;
	side->flags |= SIDE_ANCHORED;
}

static uint8_t offered_scale(const struct packet *packet)
{
	const uint8_t *at = packet->data + packet->l4 + OPTIONS_AT, *end = packet->data + packet->payload;
	while (end - at >= OPTION_SCALE_LEN && at[0] != OPTION_END) {
		if (at[0] == OPTION_SCALE && at[1] == OPTION_SCALE_LEN)
			return (uint8_t)min_u64(at[2], MAX_SCALE);
		at += at[0] == OPTION_NOP ? 1 : min_u64(max_u64(at[1], 2), (uint64_t)(end - at));
	}
	return SCALE_NONE;
}

/* Errs on the large side: a window taken for too small would drop honest segments. */
static ALWAYS_INLINE uint32_t offered_window(const struct stream_side *sender, const struct stream_side *peer,
					     const struct packet *packet)
{
	uint32_t window = load_be16(packet->data + packet->l4 + WINDOW_AT);
	if (packet->tcp_flags & TCP_SYN || sender->scale == SCALE_NONE || peer->scale == SCALE_NONE)
		return window;
	return window << (sender->flags & SIDE_SCALE ? sender->scale : MAX_SCALE);
}

/* Of several SYNs, the receiver took another than the last. */
static void follow_receiver(const struct half *half, uint32_t ack)
{
	struct stream_side *side = half->side;
	if (ack - first_seq(side) <= side->window.end)
		return;
	while (delivery_skip_hole(half))
		;
	if (side->window.end)
		delivery_gap(half, 0);
	anchor(side, ack);
}

static void take_first_ack(const struct half *half, const struct packet *packet, uint32_t ack)
{
	struct stream_side *side = half->side;
	if (!(side->flags & SIDE_ANCHORED)) {
		anchor(side, ack);
		if (packet->tcp_flags & TCP_SYN)
			side->flags |= SIDE_SYN;
	} else if (side->flags & SIDE_MANY_SYNS) {
		follow_receiver(half, ack);
	} else if (!(side->flags & SIDE_SYN) && seq_distance(ack, side->acked_seq) < 0) {
		side->acked_seq = ack; /* it still waits for bytes from before the flow was met */
	}
	side->flags |= SIDE_ACKED;
	side->max_window = MIN_WINDOW;
}

static void take_fin_ack(struct stream_context *context, struct stream *stream, struct stream_side *side)
{
	bool was_finished = stream_finished(stream);
	side->flags |= SIDE_FIN_ACKED;
	side->acked_seq = side->next_seq;
	if (was_finished || !stream_finished(stream))
		return;
	window_clear(context->store, &stream->side[TO_SERVER].window, 0);
	window_clear(context->store, &stream->side[TO_CLIENT].window, 0);
	if (context->sink->finish)
		context->sink->finish(context->sink);
}

static void take_claim(const struct half *half, uint32_t ack)
{
	struct stream_side *side = half->side;
	/* A capture may show each ACK before its bytes. */
	if (side->flags & SIDE_CLAIMED &&
	    side->claimed_seq - side->acked_seq <= side->next_seq - side->acked_seq)
		side->acked_seq = side->claimed_seq;
	side->claimed_seq = ack;
	side->flags |= SIDE_CLAIMED;
	side->ttl = 0; /* it may have been the segments with a low one that arrived */
	delivery_settle_claim(half);
}

/* `direction` is the packet's; the bytes that it acknowledges went the other way. */
static void take_ack(struct stream_context *context, struct stream *stream, const struct packet *packet,
		     enum direction direction)
{
	struct half half = half_of(context, stream, !direction);
	struct stream_side *side = half.side;
	uint32_t ack = header_word(packet, ACK_AT);
	if (UNLIKELY(!(side->flags & SIDE_ACKED)))
		take_first_ack(&half, packet, ack);
	side->max_window =
		(uint32_t)max_u64(side->max_window, offered_window(&stream->side[direction], side, packet));
	if (seq_distance(ack, side->acked_seq) < 0)
		return;
	int64_t unseen = seq_distance(ack, side->next_seq);
	if (LIKELY(unseen <= 0)) {
		side->flags &= ~SIDE_CLAIMED;
		if (ack != side->acked_seq)
			delivery_acknowledge(context, side, ack);
	} else if (unseen == 1 && side->flags & SIDE_FIN) {
		take_fin_ack(context, stream, side);
	} else {
		take_claim(&half, ack);
	}
}

/* Whether the other end would look at a segment with this number at all (RFC 9293 section 3.10.7.4). */
static bool is_acceptable(const struct stream_side *side, uint32_t seq)
{
	return seq == side->next_seq || !(side->flags & SIDE_ANCHORED) ||
	       (side_is_in_window(side, seq) &&
		seq_distance(side->acked_seq, seq) <= (int64_t)max_u64(side->max_window, MIN_WINDOW));
}

static void take_any_ack(struct stream_context *context, struct stream *stream, const struct packet *packet,
			 enum direction direction, uint32_t seq)
{
	struct half peer = half_of(context, stream, !direction);
	uint32_t ack = header_word(packet, ACK_AT);
	if (UNLIKELY(peer.side->holes))
		detour_confirm(&peer, ack);
	if (is_acceptable(&stream->side[direction], seq))
		take_ack(context, stream, packet, direction);
	else if (peer.side->flags & SIDE_ANCHORED && !side_is_in_window(peer.side, ack))
		take_claim(&peer, ack); /* more than a window was missed both ways */
}

/* Whether a SYN, followed by `seq`, is this connection's. If so it anchors the side. */
static bool take_syn(struct stream_side *side, const struct packet *packet, uint32_t seq)
{
	if (side->flags & SIDE_ANCHORED && seq != first_seq(side)) {
		if (side->flags & SIDE_ACKED)
			return false;
		side->flags |= SIDE_MANY_SYNS;
		if (!is_unused(side) || side->flags & SIDE_ESTABLISHED)
			return false;
	}
	if (is_unused(side))
		anchor(side, seq);
	uint8_t scale = offered_scale(packet);
	if (!(side->flags & SIDE_SCALE) || side->scale == SCALE_NONE ||
	    (scale != SCALE_NONE && scale > side->scale))
		side->scale = scale;
	side->flags = (side->flags | SIDE_SYN | SIDE_SCALE) & ~SIDE_RESET;
	return true;
}

/* RFC 5961 section 3.2 asks for the very next number, which is one that was sent and is not acknowledged. */
static bool is_next_expected(const struct stream_side *side, uint32_t seq)
{
	uint32_t end = side_holds(side) ? side->holes->end_seq : side->next_seq;
	/* Without a FIN, one past the end is the answer to a wrong ACK, which its sender outlives. */
	end += side->flags & SIDE_FIN || (side->holes && side->holes->has_fin);
	return !(side->flags & SIDE_ANCHORED) || seq - side->acked_seq <= end - side->acked_seq ||
	       (side->flags & SIDE_CLAIMED && seq == side->claimed_seq);
}

static void take_reset(struct stream_context *context, struct stream *stream, enum direction direction,
		       uint32_t seq)
{
	struct stream_side *side = &stream->side[direction];
	if (side->flags & SIDE_RESET || !is_next_expected(side, seq))
		return;
	side->flags |= SIDE_RESET;
	/* Inline nothing is cut short, or a RST that the receiver ignores would split a match. */
	for (unsigned each = TO_SERVER; each <= TO_CLIENT && !context->is_inline; each++)
		if (!(stream->side[each].flags & (SIDE_FIN | SIDE_DISCARDED)))
			context->sink->close(context->sink, each);
}

/* A side met in the middle starts at its first bytes, even ones that are acknowledged already. */
static void anchor_midstream(struct stream_side *side, uint32_t seq, uint32_t len)
{
	bool earlier = is_unused(side) && seq_distance(seq, side->next_seq) < 0 && len > 1;
	if (earlier && side->flags & SIDE_ACKED) { /* the receiver is not waiting for what lies between */
		side->claimed_seq = side->acked_seq;
		side->flags |= SIDE_CLAIMED;
	}
	if (!(side->flags & SIDE_ANCHORED) || earlier)
		anchor(side, seq);
}

static bool has_low_ttl(struct stream_side *side, const struct packet *packet)
{
	side->ttl = (uint8_t)max_u64(side->ttl, packet->ttl);
	return packet->ttl < LOW_TTL && packet->ttl < side->ttl / 2;
}

static enum drop_reason refuse_low_ttl(const struct half *half, const struct packet *packet)
{
	COUNT(half->context->counters, stream_low_ttl);
	if (!payload_size(packet) && !(packet->tcp_flags & (TCP_SYN | TCP_FIN | TCP_RST)))
		return DROP_none;
	/* Safe inline, where no second version of a segment is forwarded. */
	if (half->context->is_inline)
		half->side->ttl = packet->ttl;
	return payload_stray(half, packet, DROP_stream_ambiguous);
}

static unsigned port_flag(const struct stream_context *context, const struct packet *packet)
{
	return context->is_inline && packet->port & 1 ? SIDE_ODD_PORT : 0;
}

/* As in Suricata, the bare ACK that ends a handshake is not yet `flow:established`, nor is a lone FIN. */
static void note_established(struct stream_context *context, struct stream *stream,
			     const struct packet *packet, enum direction direction)
{
	struct stream_side *side = &stream->side[direction], *peer = &stream->side[!direction];
	bool before = stream_handshaken(stream);
	if (!before) {
		bool saw_syn = (side->flags | peer->flags) & SIDE_SYN;
		if ((packet->tcp_flags & (TCP_SYN | TCP_RST | TCP_ACK)) != TCP_ACK ||
		    (packet->tcp_flags & TCP_FIN && !saw_syn && !payload_size(packet)))
			return;
		if (!saw_syn)
			COUNT(context->counters, stream_midstream);
	}
	side->flags |= SIDE_ESTABLISHED;
	if (before || payload_size(packet))
		peer->flags |= SIDE_ESTABLISHED;
}

NEVER_INLINE enum drop_reason stream_segment(struct stream_context *context, struct stream *stream,
					     struct packet *packet, enum direction direction)
{
	struct half half = half_of(context, stream, direction);
	struct stream_side *side = half.side;
	uint32_t seq = header_word(packet, SEQ_AT), len = payload_size(packet);
	unsigned flags = packet->tcp_flags;
	if (side->flags & SIDE_DISCARDED)
		return DROP_none;
	if (has_low_ttl(side, packet))
		return refuse_low_ttl(&half, packet);
	if (!(side->flags & SIDE_SEEN))
		side->flags |= SIDE_SEEN | port_flag(context, packet);
	note_established(context, stream, packet, direction);
	bool own_port = (side->flags & SIDE_ODD_PORT) == port_flag(context, packet);
	if (flags & TCP_RST) {
		if (own_port)
			take_reset(context, stream, direction, seq);
		return payload_stray(&half, packet, DROP_none);
	}
	if (flags & TCP_URG)
		COUNT(context->counters, stream_urgent);
	if (flags & TCP_SYN) {
		if (!take_syn(side, packet, ++seq)) {
			COUNT(context->counters, stream_rival_syn);
			return payload_stray(&half, packet, len ? DROP_stream_ambiguous : DROP_none);
		}
	} else if (!(side->flags & SIDE_SYN) && (len || flags & TCP_FIN)) {
		anchor_midstream(side, seq, len);
	}
	if (flags & TCP_ACK && own_port)
		take_any_ack(context, stream, packet, direction, seq);
	if (side->flags & SIDE_DISCARDED)
		return DROP_none;
	enum drop_reason reason = len ? payload_take(&half, packet, seq) : DROP_none;
	if (flags & TCP_FIN && own_port && side->flags & SIDE_ANCHORED && !(reason && context->is_inline))
		delivery_fin(&half, seq + len);
	if (packet->flags & PACKET_SPARSE)
		stream_drain(context, stream);
	return reason;
}

ALWAYS_INLINE bool stream_is_next(const struct stream_context *context, const struct stream *stream,
				  const struct packet *packet, enum direction direction)
{
	const struct stream_side *side = HELD(&stream->side[direction]),
				 *peer = HELD(&stream->side[!direction]);
	const unsigned control = TCP_SYN | TCP_FIN | TCP_RST | TCP_URG | TCP_ACK;
	const unsigned steady = SIDE_SEEN | SIDE_ANCHORED | SIDE_ESTABLISHED,
		       answering = SIDE_ESTABLISHED | SIDE_ACKED;
	return header_word(packet, SEQ_AT) == side->next_seq &&
	       header_word(packet, ACK_AT) - peer->acked_seq <= peer->next_seq - peer->acked_seq &&
	       (packet->tcp_flags & control) == TCP_ACK && packet->ttl == side->ttl &&
	       (side->flags & (steady | SIDE_DISCARDED | SIDE_FIN | SIDE_ODD_PORT)) ==
		       (steady | port_flag(context, packet)) &&
	       (peer->flags & answering) == answering && !side->holes && !packet->payload_lost &&
	       !side->window.shrunk;
}

ALWAYS_INLINE void stream_take_next(struct stream_context *context, struct stream *stream,
				    const struct packet *packet, enum direction direction)
{
	struct stream_side *side = HELD(&stream->side[direction]), *peer = HELD(&stream->side[!direction]);
	uint32_t ack = header_word(packet, ACK_AT);
	peer->max_window = (uint32_t)max_u64(peer->max_window, offered_window(side, peer, packet));
	peer->flags &= ~SIDE_CLAIMED;
	if (ack != peer->acked_seq)
		delivery_acknowledge(context, peer, ack);
	if (packet->payload_len)
		delivery_keep(context, side, packet_payload(packet), packet->frame);
}

static void skip_to(struct stream_context *context, struct stream_side *side, uint32_t seq)
{
	if (side->flags & SIDE_FIN || !(side->flags & SIDE_ANCHORED))
		return;
	if (side->holes)
		holes_discard(context, side);
	window_clear(context->store, &side->window, seq - side->next_seq);
	anchor(side, seq);
}

/* A forged segment can at worst make the flow look closed, so that a new connection on it is inspected. */
void stream_catch_up(struct stream_context *context, struct stream *stream, const struct packet *packet,
		     enum direction direction)
{
	if (packet->tcp_flags & TCP_SYN)
		return;
	skip_to(context, &stream->side[direction], header_word(packet, SEQ_AT));
	if (packet->tcp_flags & TCP_ACK)
		skip_to(context, &stream->side[!direction], header_word(packet, ACK_AT));
}

static bool came_by_other_port(const struct stream_side *side, const struct packet *packet)
{
	return side->flags & SIDE_SEEN && !(side->flags & SIDE_ODD_PORT) != !(packet->port & 1);
}

bool stream_may_be_reopened(const struct stream *stream, const struct packet *packet,
			    enum direction direction)
{
	const struct stream_side *side = &stream->side[direction];
	uint32_t seq = header_word(packet, SEQ_AT) + 1;
	if (packet->tcp_flags & (TCP_RST | TCP_ACK) || came_by_other_port(side, packet) ||
	    (side->flags & SIDE_SYN && seq == first_seq(side)))
		return false;
	/* A simultaneous open (RFC 9293 3.5) is still the same connection. */
	if (!(side->flags & SIDE_SEEN) && stream->side[!direction].flags & SIDE_SYN)
		return false;
	/* With one direction unseen, no answer can prove it. The blocked bytes must at least lie out of
	 * reach. */
	return stream->side[!direction].flags & SIDE_SEEN || !side->window.end ||
	       side->next_seq - seq > UNKNOWN_WINDOW;
}

bool stream_answers_syn(const struct stream *stream, const struct packet *packet, enum direction direction,
			bool has_two_ports)
{
	const struct stream_side *peer = &stream->side[!direction];
	return (packet->tcp_flags & (TCP_SYN | TCP_ACK | TCP_RST)) == (TCP_SYN | TCP_ACK) &&
	       peer->flags & SIDE_SYN && header_word(packet, ACK_AT) == first_seq(peer) &&
	       (!has_two_ports || came_by_other_port(peer, packet));
}

bool stream_leaves_hole(const struct stream *stream, const struct packet *packet, enum direction direction)
{
	const struct stream_side *side = &stream->side[direction];
	uint32_t seq = header_word(packet, SEQ_AT);
	return (side->flags & (SIDE_ACKED | SIDE_CLAIMED)) == SIDE_ACKED &&
	       seq_distance(seq, side->next_seq) > 0 && side_is_in_window(side, seq);
}

bool stream_reopened(struct stream *stream, const struct packet *packet, enum direction direction)
{
	struct stream_side *side = &stream->side[direction];
	const struct stream_side *peer = &stream->side[!direction];
	uint32_t seq = header_word(packet, SEQ_AT) + 1;
	if (packet->tcp_flags & TCP_RST || came_by_other_port(side, packet) || has_low_ttl(side, packet))
		return false;
	if (packet->tcp_flags & TCP_ACK && peer->flags & SIDE_RIVAL &&
	    header_word(packet, ACK_AT) == peer->rival_seq)
		return true;
	bool repeated = side->flags & SIDE_SYN && seq == first_seq(side);
	bool ended = side->flags & (SIDE_FIN | SIDE_RESET);
	if (repeated)
		return side->flags & peer->flags & SIDE_FIN_ACKED && !(packet->tcp_flags & TCP_ACK);
	if (peer->flags & SIDE_RESET || (side->flags & SIDE_FIN_ACKED && peer->flags & SIDE_FIN))
		return true;
	/* With one direction unseen nothing is proof, but the old connection must not be able to go on
	 * unnoticed. */
	if (!(peer->flags & SIDE_SEEN) && ended && side->next_seq - seq > UNKNOWN_WINDOW)
		return true;
	if (!(packet->tcp_flags & TCP_ACK) &&
	    (side->flags & (SIDE_ACKED | SIDE_ESTABLISHED) || !is_unused(side))) {
		side->rival_seq = seq;
		side->flags |= SIDE_RIVAL;
	}
	return false;
}
