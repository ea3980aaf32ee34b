/* Collects the candidates for a packet, or for a chunk of stream, from all the groups of rules that it meets.
 */
#pragma once

#include "prefilter/prefilter.h"

/* Works out what depends only on the flow's ports, its service and the rule set. */
void prefilter_group_flow(const struct ruleset *ruleset, struct flow *flow);

/* For packets with usual flags. False for most flows, once the rules that run once a direction have run. */
static inline bool flow_has_header_rules(const struct flow *flow, enum direction direction)
{
	return flow->rule_parts[direction] & PART_PACKET * EVERY_GROUP ||
	       !(flow->addresses_checked & 1U << direction) ||
	       !(flow->service_checked & 1U << direction || flow_is_unprobed(flow, direction));
}

/* Whether it meets only the payload rules for any port and service. */
static inline bool flow_has_one_group(const struct flow *flow, enum direction direction)
{
	return flow->rule_parts[direction] <= PART_PAYLOAD;
}

/* Whether the packet has yet to meet some rule that needs no payload. */
static inline bool prefilter_wants_headers(const struct prefilter *prefilter)
{
	const struct match *match = prefilter->match;
	return !prefilter->has_seen_headers && (!match->flow || prefilter->unusual_parts ||
						flow_has_header_rules(match->flow, match->direction));
}

/* The rules that need no payload, unless the packet has met them, and if asked those on its own payload. */
void prefilter_packet(struct prefilter *prefilter, bool with_payload);
/* `bytes` end the current direction's window. If they are the packet's payload, its header rules come too. */
void prefilter_chunk(struct prefilter *prefilter, struct span bytes, bool is_payload);
/* prefilter_packet() for a UDP flow that has one group, no header rules and no flowbits. */
void prefilter_datagram(struct prefilter *prefilter);
/* The rules with `replace`. */
void prefilter_replacers(struct prefilter *prefilter);
