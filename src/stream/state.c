/* What the engine and the flow table may ask of a stream, besides giving it segments. */
#include "stream/side.h"

bool stream_skip_hole(struct stream_context *context, struct stream *stream, enum direction direction)
{
	struct half half = half_of(context, stream, direction);
	return half.side->holes && delivery_skip_hole(&half);
}

void stream_drain(struct stream_context *context, struct stream *stream)
{
	for (unsigned direction = TO_SERVER; direction <= TO_CLIENT; direction++)
		while (stream_skip_hole(context, stream, direction))
			;
}

void stream_follow(struct stream_side *side, const struct stream_side *model)
{
	const unsigned followed = SIDE_SYN | SIDE_ESTABLISHED;
	side->flags = (side->flags & ~followed) | (model->flags & followed);
}

void stream_append(struct stream_context *context, struct stream *stream, enum direction direction,
		   struct span bytes)
{
	struct stream_side *side = &stream->side[direction];
	side->acked_seq = side->next_seq;
	delivery_keep(context, side, bytes, NULL);
}

void stream_discard(struct stream_context *context, struct stream *stream)
{
	for (unsigned direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
		struct stream_side *side = &stream->side[direction];
		if (side->holes)
			holes_discard(context, side);
		window_clear(context->store, &side->window, 0);
		side->flags |= SIDE_DISCARDED;
	}
}

void stream_set_encrypted(struct stream_context *context, struct stream *stream, enum direction direction,
			  bool is_encrypted)
{
	struct stream_side *side = &stream->side[direction];
	side->flags &= ~SIDE_ENCRYPTED;
	if (is_encrypted) {
		side->flags |= SIDE_ENCRYPTED;
		window_clear(context->store, &side->window, 0);
	}
}

void stream_reverse(struct stream *stream)
{
	struct stream_side *client = &stream->side[TO_SERVER], *server = &stream->side[TO_CLIENT];
	window_swap(&client->window, &server->window);
	struct stream was = *stream;
	*client = was.side[TO_CLIENT];
	*server = was.side[TO_SERVER];
	client->window = was.side[TO_SERVER].window;
	server->window = was.side[TO_CLIENT].window;
}

bool stream_established(const struct stream *stream)
{
	return stream->side[TO_SERVER].flags & stream->side[TO_CLIENT].flags & SIDE_ESTABLISHED;
}

bool stream_handshaken(const struct stream *stream)
{
	return (stream->side[TO_SERVER].flags | stream->side[TO_CLIENT].flags) & SIDE_ESTABLISHED;
}

bool stream_closed(const struct stream *stream)
{
	unsigned client = stream->side[TO_SERVER].flags, server = stream->side[TO_CLIENT].flags;
	return client & server & SIDE_FIN || (client | server) & SIDE_RESET;
}

bool stream_finished(const struct stream *stream)
{
	return stream->side[TO_SERVER].flags & stream->side[TO_CLIENT].flags & SIDE_FIN_ACKED;
}

ALWAYS_INLINE bool stream_midstream(const struct stream *stream, enum direction direction)
{
	return !(stream->side[direction].flags & SIDE_SYN);
}

bool stream_is_new(const struct stream *stream)
{
	return !((stream->side[TO_SERVER].flags | stream->side[TO_CLIENT].flags) & SIDE_SEEN);
}

bool stream_has_fin(const struct stream *stream)
{
	return (stream->side[TO_SERVER].flags | stream->side[TO_CLIENT].flags) & SIDE_FIN;
}

uint32_t stream_in_flight(const struct stream *stream, enum direction direction)
{
	return stream->side[direction].next_seq - stream->side[direction].acked_seq;
}

enum stream_place stream_place_of(const struct stream *stream, enum direction direction, uint32_t seq)
{
	const struct stream_side *side = &stream->side[direction];
	if (!side->window.end || seq_distance(seq, side->next_seq) >= 0)
		return STREAM_TO_COME;
	return seq_distance(seq, side->acked_seq) < 0 ? STREAM_ACKNOWLEDGED : STREAM_IN_FLIGHT;
}
