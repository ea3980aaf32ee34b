/* What the parts of TCP reassembly share. session.c calls payload.c, and both call delivery.c. */
#pragma once

#include "stream/holes.h"

enum side_flag {
	SIDE_SEEN = 1 << 0,	 /* it has sent a segment */
	SIDE_ANCHORED = 1 << 1,	 /* `next_seq` is known */
	SIDE_SYN = 1 << 2,	 /* and its first byte is the connection's first */
	SIDE_MANY_SYNS = 1 << 3, /* it offered several initial numbers; the first ACK picks one */
	SIDE_RIVAL = 1 << 4,	 /* `rival_seq` is set */
	SIDE_SCALE = 1 << 5,	 /* `scale` is known */
	SIDE_ESTABLISHED =
		1 << 6,	       /* on one side when the handshake ends, and on both from the next segment */
	SIDE_ACKED = 1 << 7,   /* its receiver's ACKs are seen */
	SIDE_CLAIMED = 1 << 8, /* `claimed_seq` is set */
	SIDE_FIN = 1 << 9,     /* reached in order; `next_seq` does not count it */
	SIDE_FIN_ACKED = 1 << 10,
	SIDE_RESET = 1 << 11,
	SIDE_ENCRYPTED = 1 << 12,
	SIDE_DISCARDED = 1 << 13, /* the sink called stream_discard(); nothing more is kept or delivered */
	SIDE_ODD_PORT = 1 << 14,  /* which port of an inline pair its first segment came in by */
};

/* How far past the next byte a segment may lie when its receiver's window is unknown, and at most. */
enum { UNKNOWN_WINDOW = 64 << 20, MAX_WINDOW = 1 << 30 };

/* One direction of a stream, while a segment is being handled. */
struct half {
	struct stream_context *context;
	struct stream_side *side;
	enum direction direction;
};

static inline struct half half_of(struct stream_context *context, struct stream *stream,
				  enum direction direction)
{
	return (struct half){ context, &stream->side[direction], direction };
}

static inline bool side_holds(const struct stream_side *side)
{
	return side->holes && side->holes->root;
}

/* Whether `seq` is within the receiver's window, of the bytes in order or of those that it claims to have. */
static inline bool side_is_in_window(const struct stream_side *side, uint32_t seq)
{
	uint32_t window = side->flags & SIDE_ACKED ? side->max_window : UNKNOWN_WINDOW;
	return seq_distance(seq, side->next_seq) <= window ||
	       (side->flags & SIDE_CLAIMED && seq - side->claimed_seq <= window &&
		seq - side->next_seq <= MAX_WINDOW);
}

/* Takes a later ACK of bytes that were seen, and forgets those that neither rules nor resends need now. */
void delivery_acknowledge(const struct stream_context *context, struct stream_side *side, uint32_t ack);
/* Takes the bytes at `next_seq`. The second gives them to the sink too. */
void delivery_keep(const struct stream_context *context, struct stream_side *side, struct span bytes,
		   void *frame);
void delivery_bytes(const struct half *half, struct span bytes, void *frame);
void delivery_gap(const struct half *half, uint32_t len);
/* Gives the sink the held bytes, and FIN, that now are in order. */
void delivery_drain(const struct half *half);
/* Gives up the first hole as a gap, and drains. False if nothing is held. */
bool delivery_skip_hole(const struct half *half);
/* Gives up the holes that the receiver has acknowledged, if the sender is known to have got as far. */
void delivery_settle_claim(const struct half *half);
/* Takes a FIN, which may lie past a hole. */
void delivery_fin(const struct half *half, uint32_t seq);

/* Takes a segment's payload, which starts at `seq`. */
enum drop_reason payload_take(const struct half *half, struct packet *packet, uint32_t seq);
/* Tells the sink that the payload enters no stream, and returns `reason`. */
enum drop_reason payload_stray(const struct half *half, const struct packet *packet, enum drop_reason reason);

/* Whether a segment that is ambiguous is to be dropped. */
static inline bool half_is_guarded(const struct half *half)
{
	struct stream_sink *sink = half->context->sink;
	return half->context->is_inline && (!sink->is_guarded || sink->is_guarded(sink));
}

/* detour.c. Whether a segment that lies out of the receiver's window may be forwarded. */
bool detour_probe(const struct half *half, const struct packet *packet, uint32_t seq);
/* Takes an ACK of the side's bytes, and moves the side on if that shows that the last probe was right. */
void detour_confirm(const struct half *half, uint32_t ack);
