/*
 * A model of the host at one end of a connection. It reads forwarded frames with code of its own, and settles
 * each thing that real stacks disagree on by its `habits`.
 */
#pragma once

#include "hostile/forge.h"

enum { MAX_RECEIVER_BYTES = 1 << 17, MAX_DATAGRAM_BYTES = 4096 };

struct habits {
	bool last_segment_wins, last_fragment_wins;
	bool takes_syn_data, heeds_fin;
	uint8_t hops; /* from weir; a smaller TTL does not arrive */
};

struct receiver {
	struct habits habits;
	uint32_t first_seq;
	size_t len; /* of the bytes assembled in order */
	size_t end; /* of all bytes held */
	size_t fin_at;
	size_t urgent_at; /* the byte taken out of band, or SIZE_MAX */
	uint8_t bytes[MAX_RECEIVER_BYTES];
	bool has[MAX_RECEIVER_BYTES];

	struct datagram_model {
		uint32_t id;
		size_t len; /* 0 until the last fragment has come */
		uint8_t protocol;
		uint8_t bytes[MAX_DATAGRAM_BYTES];
		bool has[MAX_DATAGRAM_BYTES];
	} datagram;
};

void receiver_init(struct receiver *receiver, struct habits habits, uint32_t first_seq);
/* It ignores RST, and reads on after a FIN, which is the worst that a host can do to an IPS. */
/* What it acknowledges. */
uint32_t receiver_next_seq(const struct receiver *receiver);
void receiver_take(struct receiver *receiver, const struct gate_frame *frame);
/* Whether what the application has read holds these bytes. */
bool receiver_has_read(const struct receiver *receiver, struct span text);
