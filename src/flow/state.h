/* What the table needs to know about one flow. */
#pragma once

#include "flow/flow.h"

/* Who gives way in a full table: the lowest first, and RANK_FIRM only when long idle. */
enum flow_rank {
	RANK_WEAK,     /* half-open, unanswered, or a single packet */
	RANK_DOUBTFUL, /* closed, or established but seen in one direction only */
	RANK_FIRM,     /* established both ways, or blocked */
	RANKS
};

static inline unsigned directions_mirrored(unsigned directions)
{
	return (directions & ON_TO_SERVER ? ON_TO_CLIENT : 0) |
	       (directions & ON_TO_CLIENT ? ON_TO_SERVER : 0);
}

enum flow_rank flow_rank(const struct flow *flow);
uint64_t flow_timeout_s(const struct flow *flow, const struct settings *settings);
/* What stands in for ports. It is the same for an ICMP request and its reply. */
uint32_t flow_shared_subkey(const struct packet *packet);
/* Whether the packet is the client's kind of message, or the server's answer to it. */
bool flow_has_subkey(const struct flow *flow, const struct packet *packet);
/* Fills `quoted` with the endpoints of the packet that an ICMPv4 Destination Unreachable returns to its
 * sender. */
bool flow_read_quote(const struct packet *packet, struct packet *quoted);
/* Makes a new flow of the packet's endpoints, and returns the packet's direction in it. */
enum direction flow_init(struct flow *flow, const struct packet *packet, uint32_t hash);
