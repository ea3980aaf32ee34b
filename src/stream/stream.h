/* TCP state and reassembly for one flow. Only the flow's worker may call it. */
#pragma once

#include "stream/window.h"

struct stream_holes;

struct stream_side {
	/* Delivered bytes: at least the last `stream.window` before the newest delivery, and all
	 * unacknowledged. */
	struct window window;
	struct stream_holes *holes; /* out-of-order segments */
	uint32_t next_seq;	    /* of the byte at `window.end` */
	uint32_t acked_seq;	    /* never past `next_seq` */
	uint32_t claimed_seq;	    /* an ACK of bytes not seen; believed once the sender agrees */
	uint32_t max_window;	    /* the largest window that the receiver has offered */
	uint32_t rival_seq;	    /* follows the latest SYN that did not fit this connection */
	uint16_t flags;
	uint8_t ttl;   /* the highest seen */
	uint8_t scale; /* of the windows that this side offers */
};

/* Whether an ACK could shorten the side's window. If not, rules need all that it holds anyway. */
static inline bool stream_keeps_for_ack(const struct stream_side *side, const struct settings *settings)
{
	return side->next_seq - side->acked_seq > settings->stream_window;
}

/* All zero is a session that has seen nothing. */
struct stream {
	struct stream_side side[2]; /* by the sender's enum direction */
};

/* Receives a direction's bytes, once each and in order. */
struct stream_sink {
	/* `bytes` are already the end of the side's window, unless it is opaque. `frame` owns them, or is
	 * NULL. */
	void (*data)(struct stream_sink *sink, enum direction direction, struct span bytes, void *frame);
	/* `len` bytes will never be seen. The window is empty and starts after them. */
	void (*gap)(struct stream_sink *sink, enum direction direction, uint64_t len);
	/* A FIN was reached in order, or in a passive run a RST came. Only in a passive run may bytes follow.
	 */
	void (*close)(struct stream_sink *sink, enum direction direction);
	/* Optional. The packet's payload has no place in the stream, and can only be inspected alone. */
	void (*stray)(struct stream_sink *sink, enum direction direction);
	/* Optional. stream_finished() has come to hold. */
	void (*finish)(struct stream_sink *sink);
	/* Optional. Inline, the payload was not delivered, and yet its receiver may take it at once. */
	void (*unverified)(struct stream_sink *sink);
	/* Optional. Inline, whether ambiguous segments are to be dropped; they are, without this. */
	bool (*is_guarded)(struct stream_sink *sink);
};

struct stream_context {
	const struct settings *settings;
	struct arena *arena;
	struct store *store;
	struct counters *counters;
	struct stream_sink *sink;
	bool is_inline;
	bool ends_silence; /* the segment is its flow's first for a second or more */
	bool keeps_all;	   /* the sink has put off reading what it is given, so windows are not trimmed */
};

/*
 * Takes one TCP segment, and gives the sink all that it unlocks; an ACK may unlock the other direction.
 * Returns why the segment must not be forwarded, if so. Inline it may mend a keep-alive, setting
 * PACKET_REWRITTEN.
 */
enum drop_reason stream_segment(struct stream_context *context, struct stream *stream, struct packet *packet,
				enum direction direction);
/* Whether the segment is simply the next, and unlocks nothing. */
bool stream_is_next(const struct stream_context *context, const struct stream *stream,
		    const struct packet *packet, enum direction direction);
/* The short way for such a segment. The caller does with any payload what the sink's `data` would. */
void stream_take_next(struct stream_context *context, struct stream *stream, const struct packet *packet,
		      enum direction direction);
/* For a flow that is no longer inspected, and whose segments went round weir: believes this one's numbers. */
void stream_catch_up(struct stream_context *context, struct stream *stream, const struct packet *packet,
		     enum direction direction);
/* Gives up a side's first hole, and gives the sink what waits behind it. False if there is none. */
bool stream_skip_hole(struct stream_context *context, struct stream *stream, enum direction direction);
/* The same for all. */
void stream_drain(struct stream_context *context, struct stream *stream);
/* Frees everything, delivering nothing. */
void stream_discard(struct stream_context *context, struct stream *stream);
/* While opaque, a side's bytes are delivered but not kept: nothing will look back at ciphertext. */
void stream_set_encrypted(struct stream_context *context, struct stream *stream, enum direction direction,
			  bool is_encrypted);

/* For a stream that is given bytes, not segments. The first takes over what rules ask of another's side. */
void stream_follow(struct stream_side *side, const struct stream_side *model);
void stream_append(struct stream_context *context, struct stream *stream, enum direction direction,
		   struct span bytes);

/* Swaps the directions. */
void stream_reverse(struct stream *stream);

/* The handshake is done, or the flow was met in the middle. */
bool stream_handshaken(const struct stream *stream);
/* In the sense of `flow:established`: the same, but not yet on the bare ACK that makes it so. */
bool stream_established(const struct stream *stream);
/* Both sides have sent FIN, or one a RST. */
bool stream_closed(const struct stream *stream);
/* Each side has acknowledged the other's FIN, so neither can go on. */
bool stream_finished(const struct stream *stream);
/* Whether this direction's first bytes were missed. */
bool stream_midstream(const struct stream *stream, enum direction direction);
/* Whether `packet`, a SYN, opens a new connection on the ports of this one. Remembers one that yet may. */
bool stream_reopened(struct stream *stream, const struct packet *packet, enum direction direction);
/* The same for a connection that was blocked, whose end therefore was never seen. */
bool stream_may_be_reopened(const struct stream *stream, const struct packet *packet,
			    enum direction direction);
/* Whether the packet is the SYN-ACK for the other side's SYN, and with two ports came in by the other. */
bool stream_answers_syn(const struct stream *stream, const struct packet *packet, enum direction direction,
			bool has_two_ports);
/* It has seen no segment. */
bool stream_is_new(const struct stream *stream);
/* Either side has sent one. */
bool stream_has_fin(const struct stream *stream);
/* Bytes that were delivered, and are not acknowledged. */
uint32_t stream_in_flight(const struct stream *stream, enum direction direction);
/* Whether the segment would be held, to wait for bytes that its receiver does not have either. */
bool stream_leaves_hole(const struct stream *stream, const struct packet *packet, enum direction direction);

enum stream_place { STREAM_ACKNOWLEDGED, STREAM_IN_FLIGHT, STREAM_TO_COME };

enum stream_place stream_place_of(const struct stream *stream, enum direction direction, uint32_t seq);
