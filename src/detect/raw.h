/* What the rules on packets (packet.c) and on raw streams (raw.c) share: finding the groups that a packet
 * meets. */
#pragma once

#include "detect/detector.h"

/* If not, `missing` is the first that the view lacks. */
bool has_literals(const struct detector *detector, const struct rule *rule, const struct view *view,
		  uint16_t *missing);
/* Tries the rule on the packet's own payload. */
bool packet_matches(struct detector *detector, const struct rule *rule);
void collect_header_rules(struct detector *detector, const struct group *const *groups, unsigned count);

static inline bool is_packet_rule(const struct rule *rule)
{
	return rule->flags & RULE_PACKET || !(rule->flags & RULE_PAYLOAD);
}

static inline bool is_anchored_on_packets(const struct rule *rule)
{
	return (rule->flags & (RULE_ANCHORED | RULE_STREAM_ONLY)) == RULE_ANCHORED;
}

/* The first bytes of a client's turn are seldom body, and the raw patterns alone are quicker to scan for. */
static inline bool expects_body(const struct detector *detector, const struct flow *flow,
				enum direction direction)
{
	return flow && flow->ip_proto == IPPROTO_TCP && detector->ruleset->plans[flow->service].has_bodies &&
	       (direction == TO_CLIENT || flow->turn_len[direction] > detector->delivered.len);
}

/* The groups that have any of these parts. For the payload, the first is always the one for any port. */
static ALWAYS_INLINE unsigned groups_of(const struct detector *detector, unsigned parts,
					const struct group *groups[MAX_GROUPS])
{
	const struct ruleset *ruleset = detector->ruleset;
	const struct flow *flow = detector->match.flow;
	enum direction direction = detector->match.direction;
	enum transport transport = transport_of(detector->ip_proto);
	uint16_t own_groups[2] = { 0 };
	const uint16_t *port_groups = flow ? flow->rule_group : own_groups;
	if (UNLIKELY(!flow)) /* its sender counts as the client */
		ruleset_port_groups(ruleset, transport,
				    (uint16_t[]){ detector->source_port, detector->destination_port },
				    own_groups);
	unsigned present = flow ? flow->rule_parts[direction]
				: ruleset_parts(ruleset, transport, 0, port_groups, direction);
	unsigned count = 0;
	present = (present | detector->unusual_parts | PART_PAYLOAD) & parts * EVERY_GROUP;
	if (present & (PART_PACKET | PART_PAYLOAD))
		groups[count++] = parts & PART_PAYLOAD && expects_body(detector, flow, direction)
					  ? &ruleset->with_bodies[direction]
					  : &ruleset->any[transport][direction];
	if (flow && present >> 2 * GROUP_SERVICE & parts)
		groups[count++] = &ruleset->by_service[flow->service][direction];
#pragma GCC unroll 2
	for (unsigned owner = 0; owner < 2; owner++)
		if (present >> 2 * (GROUP_CLIENT_PORT + owner) & parts)
			groups[count++] = &ruleset->by_port[port_groups[owner]][direction];
	return count;
}

static inline bool has_no_header_rules(const struct detector *detector)
{
	const struct flow *flow = detector->match.flow;
	return flow && !detector->unusual_parts && flow_has_no_header_rules(flow, detector->match.direction);
}

static ALWAYS_INLINE void collect_packet_rules(struct detector *detector, const struct group *const *groups,
					       unsigned count)
{
	if (detector->headers_judged)
		return;
	detector->headers_judged = true;
	detector->service_is_news = false;
	if (!has_no_header_rules(detector))
		collect_header_rules(detector, groups, count);
}

static ALWAYS_INLINE void collect_gated(struct detector *detector, const struct group *const *groups,
					unsigned count, bool packet, bool payload)
{
	for (struct gating gating = { 0 }; gating_goes_on(detector, &gating);) {
		for (unsigned i = 0; packet && i < count; i++)
			candidates_from_gates(detector, &groups[i]->packet.gated);
		for (unsigned i = 0; payload && i < count; i++)
			candidates_from_gates(detector, &groups[i]->payload.gated);
	}
}
