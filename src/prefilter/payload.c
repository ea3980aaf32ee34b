#include "prefilter/payload.h"

#include "prefilter/candidates.h"

struct groups {
	const struct group *items[MAX_GROUPS];
	unsigned count;
};

void prefilter_group_flow(const struct ruleset *ruleset, struct flow *flow)
{
	enum transport transport = transport_of(flow->ip_proto);
	ruleset_port_groups(ruleset, transport, flow->port, flow->rule_group);
	for (unsigned direction = 0; direction < 2; direction++)
		flow->rule_parts[direction] =
			ruleset_parts(ruleset, transport, flow->service, flow->rule_group, direction);
}

/* The groups that have any of these parts. For the payload, the first is always the one for any port. */
static ALWAYS_INLINE void find_groups(const struct prefilter *prefilter, unsigned parts,
				      struct groups *groups)
{
	const struct ruleset *ruleset = prefilter->ruleset;
	const struct match *match = prefilter->match;
	const struct flow *flow = match->flow;
	const enum direction direction = match->direction;
	const enum transport transport = transport_of(match->ip_proto);
	uint16_t own_groups[2] = { 0 };
	const uint16_t *port_groups = flow ? flow->rule_group : own_groups;
	if (UNLIKELY(!flow)) /* its sender counts as the client */
		ruleset_port_groups(ruleset, transport,
				    (uint16_t[]){ match->source_port, match->destination_port }, own_groups);
	unsigned present = flow ? flow->rule_parts[direction]
				: ruleset_parts(ruleset, transport, 0, port_groups, direction);
	unsigned count = 0;
	present = (present | prefilter->unusual_parts | PART_PAYLOAD) & parts * EVERY_GROUP;
	if (present & (PART_PACKET | PART_PAYLOAD))
		groups->items[count++] = &ruleset->any[transport][direction];
	if (flow && present >> 2 * GROUP_SERVICE & parts)
		groups->items[count++] = &ruleset->by_service[flow->service][direction];
#pragma GCC unroll 2
	for (unsigned owner = 0; owner < 2; owner++)
		if (present >> 2 * (GROUP_CLIENT_PORT + owner) & parts)
			groups->items[count++] = &ruleset->by_port[port_groups[owner]][direction];
	groups->count = count;
}

static void collect_header_rules(struct prefilter *prefilter, const struct groups *groups)
{
	struct flow *flow = prefilter->match->flow;
	const enum direction direction = prefilter->match->direction;
	const unsigned direction_bit = 1U << direction;

	prefilter->service_is_new =
		flow && !flow_is_unprobed(flow, direction) && !(flow->service_checked & direction_bit);
	if (prefilter->service_is_new)
		flow->service_checked |= direction_bit;
	if (!flow || !(flow->addresses_checked & direction_bit)) {
		bool is_named = candidates_from_addresses(prefilter);
		if (flow)
			flow->addresses_checked |= is_named ? direction_bit : ON_BOTH;
	}
	for (unsigned i = 0; i < groups->count; i++)
		candidates_from_prechecks(prefilter, &groups->items[i]->packet.always);
}

/* Returns whether the packet had yet to meet its header rules. */
static ALWAYS_INLINE bool collect_headers_once(struct prefilter *prefilter, const struct groups *groups)
{
	if (prefilter->has_seen_headers)
		return false;
	prefilter->service_is_new = false;
	if (prefilter_wants_headers(prefilter))
		collect_header_rules(prefilter, groups);
	return prefilter->has_seen_headers = true;
}

static ALWAYS_INLINE void collect_by_flowbit(struct prefilter *prefilter, const struct groups *groups,
					     bool headers, bool payload)
{
	for (struct flowbit_round round = { 0 }; flowbit_round_next(prefilter, &round);) {
		for (unsigned i = 0; headers && i < groups->count; i++)
			candidates_from_flowbits(prefilter, &groups->items[i]->packet.by_flowbit);
		for (unsigned i = 0; payload && i < groups->count; i++)
			candidates_from_flowbits(prefilter, &groups->items[i]->payload.by_flowbit);
	}
}

static ALWAYS_INLINE void collect_whole(struct prefilter *prefilter, const struct filter *filter,
					struct span bytes)
{
	candidates_from_scan(prefilter, filter, bytes);
	candidates_from_anchors(prefilter, filter, bytes);
	candidates_from_prechecks(prefilter, &filter->always);
}

void prefilter_packet(struct prefilter *prefilter, bool with_payload)
{
	struct groups groups;
	find_groups(prefilter, PART_PACKET | (with_payload ? PART_PAYLOAD : 0), &groups);
	const bool with_headers = collect_headers_once(prefilter, &groups);
	if (with_payload) {
		const struct span payload = packet_payload(prefilter->match->packet);
		prefilter->funnel |= FUNNEL_SCANNED;
		for (unsigned i = 0; i < groups.count; i++)
			collect_whole(prefilter, &groups.items[i]->payload, payload);
	}
	collect_by_flowbit(prefilter, &groups, with_headers, with_payload);
}

ALWAYS_INLINE void prefilter_datagram(struct prefilter *prefilter)
{
	const struct match *match = prefilter->match;
	prefilter->funnel |= FUNNEL_SCANNED;
	collect_whole(prefilter, &prefilter->ruleset->any[TRANSPORT_UDP][match->direction].payload,
		      packet_payload(match->packet));
}

void prefilter_replacers(struct prefilter *prefilter)
{
	const struct filter *filter = &prefilter->ruleset->replacers;
	collect_whole(prefilter, filter, packet_payload(prefilter->match->packet));
	candidates_from_prechecks(prefilter, &filter->by_flowbit);
}

/* An anchored pattern may straddle segments at the start of the turn or of the stream. */
static NEVER_INLINE void collect_split_anchors(struct prefilter *prefilter, const struct groups *groups,
					       const struct window *window, uint64_t start,
					       uint64_t chunk_start)
{
	if (start < window->start)
		return;
	uint8_t scratch[MAX_ANCHORED_OFFSET];
	size_t len = min_u64(window->end - start, MAX_ANCHORED_OFFSET);
	for (unsigned i = 0; i < groups->count; i++)
		if (anchored_next_end(groups->items[i]->payload.anchored, chunk_start - start) <= len)
			candidates_from_anchors(
				prefilter, &groups->items[i]->payload,
				(struct span){ window_read(window, start, start + len, scratch), len });
}

/* The first bytes of a client's turn are seldom body, and the raw patterns alone are quicker to scan for. */
static bool expects_body(const struct ruleset *ruleset, const struct flow *flow, enum direction direction,
			 size_t len)
{
	return ruleset->services[flow->service].has_bodies &&
	       (direction == TO_CLIENT || flow->turn_len[direction] > len);
}

ALWAYS_INLINE void prefilter_chunk(struct prefilter *prefilter, struct span bytes, bool is_payload)
{
	const struct flow *flow = prefilter->match->flow;
	const enum direction direction = prefilter->match->direction;
	const struct window *window = &flow->stream.side[direction].window;
	struct groups groups;
	find_groups(prefilter, PART_PACKET | PART_PAYLOAD, &groups);
	if (expects_body(prefilter->ruleset, flow, direction, bytes.len))
		groups.items[0] = &prefilter->ruleset->with_bodies[direction];
	prefilter->funnel |= FUNNEL_SCANNED;
	const bool with_headers = is_payload && collect_headers_once(prefilter, &groups);

	uint8_t scratch[MAX_PATTERN];
	const struct span overlap = window_before(window, bytes.len, MAX_PATTERN, scratch);
	assert(groups.count); /* every flow has the payload rules for any port */
	prefilter->chunk_matcher = groups.items[0]->payload.floating;
	for (unsigned i = 0; i < groups.count; i++) {
		const struct filter *filter = &groups.items[i]->payload;
		candidates_from_scan_after(prefilter, filter, overlap, bytes,
					   i ? &prefilter->scratch.hits : &prefilter->scratch.chunk_hits);
		candidates_from_prechecks(prefilter, &filter->always);
		candidates_from_anchors(prefilter, filter, bytes);
	}
	const uint64_t start = window->end - bytes.len, turn = flow_turn_start(flow, direction);
	if (UNLIKELY(turn < start && start - turn < MAX_ANCHORED_OFFSET))
		collect_split_anchors(prefilter, &groups, window, turn, start);
	if (UNLIKELY(turn && start < MAX_ANCHORED_OFFSET))
		collect_split_anchors(prefilter, &groups, window, 0, start);
	collect_by_flowbit(prefilter, &groups, with_headers, true);
}
