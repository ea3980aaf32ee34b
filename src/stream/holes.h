/* One direction's out-of-order bytes: copies that never overlap, ordered by sequence number. */
#pragma once

#include "stream/stream.h"

/* Sequence numbers wrap (RFC 9293 section 3.4): how far `a` lies after `b`, or before it if negative. */
static inline int64_t seq_distance(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b);
}

struct held {
	struct held *child[2]; /* earlier, later */
	uint32_t seq, len;
	uint32_t lost; /* the last so many of `len` were cut off by the capture, and are not in `data` */
	uint8_t data[];
};

struct stream_holes {
	struct held *root;
	size_t reserved;
	uint32_t end_seq; /* past the last byte held, if any is */
	uint32_t fin_seq;
	uint32_t unseen_seq, unseen_end_seq; /* spans the bytes given up on an ACK's word */
	uint32_t probe_seq; /* of the last segment let by from beyond the receiver's window */
	uint64_t probe_us;  /* when; 0 for none */
	bool has_fin;
	bool follows_silence; /* the first hole appeared after one, so its bytes may have taken another path
			       */
};

/* The side's holes, made if need be. NULL with no room. */
struct stream_holes *holes_open(struct stream_context *context, struct stream_side *side);
/* Frees them if they record nothing any more. */
void holes_tidy(struct stream_context *context, struct stream_side *side);
void holes_discard(struct stream_context *context, struct stream_side *side);

/* The first held piece that ends after `seq`, or NULL. `holes` may be NULL. */
struct held *holes_find(struct stream_holes *holes, uint32_t seq);
/* Whether `bytes` at `seq` agree with all that is held, which is overwritten if it `gives_way`. `holes` may
 * be NULL. */
bool holes_agree(struct stream_holes *holes, uint32_t seq, struct span bytes, bool gives_way);
/* Keeps what is not held yet of `bytes` and the `lost` ones after them. With no room, keeps nothing. */
bool holes_keep(struct stream_context *context, struct stream_side *side, uint32_t seq, struct span bytes,
		uint32_t lost);
/* Takes out a piece that `holes_find` has just given as the very first. The caller frees it to the arena. */
void holes_take(struct stream_context *context, struct stream_holes *holes, struct held *first);
