/*
 * What only logs want to know of a flow. It lies in an array beside the flow table, which is made only if a
 * log asks for it.
 */
#pragma once

#include "decode/decode.h"

enum { MAC_BYTES = 6 };

struct flow_history {
	/* By the sender's direction. */
	struct sender_history {
		uint8_t tcp_flags; /* of all its packets together */
		uint8_t min_ttl, max_ttl;
		uint8_t icmp_type, icmp_code; /* of its first packet */
		uint8_t other_service;	      /* that it speaks, if that is not the flow's */
	} sender[2];
	uint8_t mac[2][MAC_BYTES]; /* in the flow's first frame */
	bool has_macs;
	bool is_bypassed;      /* by a rule's `bypass` */
	uint8_t first_service; /* that handed over to another, as SMTP does to TLS; else 0 */
	uint32_t spi;	       /* of ESP */
};

/* For a direction's first packet. `is_new`: it is the flow's first too. */
void flow_history_begin(struct flow_history *history, const struct packet *packet, enum direction direction,
			bool is_new);
void flow_history_reverse(struct flow_history *history);

static inline void flow_history_add(struct flow_history *history, const struct packet *packet,
				    enum direction direction)
{
	struct sender_history *sender = &history->sender[direction];
	sender->tcp_flags |= packet->tcp_flags;
	sender->min_ttl = packet->ttl < sender->min_ttl ? packet->ttl : sender->min_ttl;
	sender->max_ttl = packet->ttl > sender->max_ttl ? packet->ttl : sender->max_ttl;
}

/* The destination's address and then the source's, or NULL if the frame is not the packet's own Ethernet. */
static inline const uint8_t *packet_macs(const struct packet *packet)
{
	return packet->link == LINK_ETHERNET && packet->len >= 2 * MAC_BYTES &&
			       !(packet->flags & PACKET_INNER)
		       ? packet->data
		       : NULL;
}
