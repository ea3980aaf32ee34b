/* The first two stages of the cascade: fast patterns, then the rule's header. */
#include "detect/detector.h"
#include "mspm/search.h"

enum { MAX_INSERTION_SORT = 24 };

static bool ends_fit(const struct detector *detector, const struct rule *rule, bool test_ports, bool swapped)
{
	const struct match *match = &detector->match;
	if (test_ports &&
	    !(port_set_has(rule->destination_ports,
			   swapped ? detector->source_port : detector->destination_port) &&
	      port_set_has(rule->source_ports, swapped ? detector->destination_port : detector->source_port)))
		return false;
	return address_set_has(rule->sources, swapped ? match->destination : match->source) &&
	       address_set_has(rule->destinations, swapped ? match->source : match->destination);
}

bool rule_ends_fit(const struct detector *detector, const struct rule *rule, bool test_ports)
{
	return ends_fit(detector, rule, test_ports, false) ||
	       (rule->flags & RULE_EITHER_WAY && ends_fit(detector, rule, test_ports, true));
}

static bool is_first_turn(const struct detector *detector)
{
	const struct flow *flow = detector->match.flow;
	return flow && flow->ip_proto == IPPROTO_TCP && !flow->turn_len[!detector->match.direction];
}

static bool is_established(const struct detector *detector, const struct rule *rule)
{
	const struct flow *flow = detector->match.flow;
	/* Bytes on a SYN reach the server too (RFC 7413). */
	if (rule->flags & (RULE_PAYLOAD | RULE_FIELDS))
		return flow_established(flow) || (flow->last_speaker && !(rule->flags & RULE_PACKET));
	/* Suricata has no session yet at a flow's first packet. Inline, that must not let the packet by. */
	bool is_first = flow->packets[TO_SERVER] + flow->packets[TO_CLIENT] == 1;
	if (is_first && rule->dialect == DIALECT_SURICATA && !rule->services &&
	    (!detector->is_inline || rule->flags & RULE_NOT_ESTABLISHED))
		return false;
	return flow_established(flow);
}

static bool state_fits(const struct detector *detector, const struct rule *rule)
{
	const struct match *match = &detector->match;
	if (!match->flow)
		return rule->directions == ON_BOTH && !(rule->flags & RULE_ESTABLISHED);
	if (!(rule->directions & 1U << match->direction))
		return false;
	return !(rule->flags & (RULE_ESTABLISHED | RULE_NOT_ESTABLISHED)) ||
	       is_established(detector, rule) == !!(rule->flags & RULE_ESTABLISHED);
}

static inline bool header_fits(const struct detector *detector, const struct rule *rule)
{
	const struct flow *flow = detector->match.flow;
	const struct packet *packet = detector->match.packet;
	unsigned service = flow ? flow->service : 0, ip_proto = detector->ip_proto;
	if (rule->flags & RULE_SERVICE_ONLY && !detector->service_is_news)
		return false;
	bool by_service = rule->services & BIT(service);
	if (rule_needs_service(rule)) {
		if (!by_service)
			return false;
		by_service = false;
	} else if (rule->services) {
		/* Snort goes by the service once it knows one, and by the ports until then. */
		bool is_known = detector->ruleset->snort_services & BIT(service);
		by_service &= is_known || rule->flags & RULE_FIELDS;
		if (!by_service && is_known && (rule->flags & RULE_FIELDS || !is_first_turn(detector)))
			return false;
	}
	if (rule->ip_proto >= 0 &&
	    rule->ip_proto != (ip_proto == IPPROTO_ICMPV6 && rule->ip_proto == IPPROTO_ICMP ? IPPROTO_ICMP
											    : (int)ip_proto))
		return false;
	if (rule->only_ip_proto >= 0 && rule->only_ip_proto != (int)ip_proto)
		return false;
	if (rule->ip_version && rule->ip_version != (flow ? flow->ip_version : packet->ip_version))
		return false;
	/* A fragment has no transport header to go by, and its bytes are judged when its datagram is whole.
	 */
	if (!flow && packet->flags & PACKET_FRAGMENT &&
	    (rule->source_ports || rule->destination_ports ||
	     (rule->flags & RULE_PAYLOAD && !(rule->flags & RULE_PACKET))))
		return false;
	return rule_ends_fit(detector, rule, !by_service) && state_fits(detector, rule) &&
	       detector_stance(detector, rule) & NODE_REACHABLE;
}

bool rule_header_fits(const struct detector *detector, const struct rule *rule)
{
	return header_fits(detector, rule);
}

static void consider(void *user, uint32_t id)
{
	struct detector *detector = user;
	const struct rule *rule = &detector->rules[id];
	detector->reached |= REACHED_PATTERN;
	if (detector->candidate_bits[id / 64] & BIT(id % 64) || !header_fits(detector, rule))
		return;
	if (UNLIKELY(detector->reading_mode == READING_GUESSED) && !(rule->flags & RULE_ENFORCES) &&
	    !rule_is_decisive(detector, rule))
		return;
	if (UNLIKELY(detector->reading_mode == READING_AGAIN) &&
	    !(rule->may_read & detector->written && rule_is_decisive(detector, rule)))
		return;
	detector->reached |= REACHED_HEADER;
	detector->candidate_bits[id / 64] |= BIT(id % 64);
	detector->candidates[detector->candidate_count++] = id;
	detector->may_write |= rule->may_write;
}

bool candidates_from_addresses(struct detector *detector)
{
	const struct address_index *index = &detector->ruleset->addresses;
	bool is_named = address_index_lookup(index, detector->match.source, consider, detector);
	is_named |= address_index_lookup(index, detector->match.destination, consider, detector);
	for (size_t i = 0; i < index->broad_count; i++) {
		const struct broad_rule *each = &index->broad[i];
		if (each->ip_proto < 0 || each->ip_proto == detector->ip_proto) {
			consider(detector, each->rule);
			is_named = true;
		}
	}
	return is_named;
}

ALWAYS_INLINE void candidates_from_raw(struct detector *detector)
{
	const struct flow_storage *state = detector->match.flow->storage;
	const struct watches *list = state ? state->watches[detector->match.direction] : NULL;
	for (size_t i = 0; list && list->generation == detector->ruleset->generation && i < list->count; i++)
		if (list->items[i].wait == WAIT_FIELDS)
			consider(detector, list->items[i].rule);
}

static inline bool guard_passes(const struct guard *guard, const struct packet *packet)
{
	if (!packet)
		return true;
	if ((packet->tcp_flags & guard->tcp_flags_mask) != guard->tcp_flags ||
	    packet->payload_len < guard->min_dsize || packet->payload_len > guard->max_dsize ||
	    (guard->ip_proto >= 0 && guard->ip_proto != packet->ip_proto))
		return false;
	return guard->icmp_type < 0 ||
	       (packet->flags & PACKET_TRANSPORT && packet->data[packet->l4] == guard->icmp_type);
}

static void consider_guards(struct detector *detector, const struct guards *guards)
{
	for (uint32_t i = 0; i < guards->count; i++)
		if (guard_passes(&guards->items[i], detector->match.packet))
			consider(detector, guards->items[i].rule);
}

ALWAYS_INLINE void candidates_from_guards(struct detector *detector, const struct guards *guards)
{
	if (guards->count)
		consider_guards(detector, guards);
}

static struct guards gates_of(const struct guards *by_flowbit, uint32_t bit)
{
	uint32_t low = 0, high = by_flowbit->count;
	while (low < high) {
		uint32_t middle = (low + high) / 2;
		if (by_flowbit->items[middle].needs_bit < bit)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < by_flowbit->count && by_flowbit->items[high].needs_bit == bit)
		high++;
	return (struct guards){ by_flowbit->items + low, high - low };
}

static void consider_gates(struct detector *detector, const struct guards *by_flowbit)
{
	const uint32_t *bits = NULL;
	size_t count = detector->flowvars ? flowvars_bits(detector->flowvars, &bits) : 0;
	for (size_t i = 0; i < count; i++) {
		struct guards open = gates_of(by_flowbit, bits[i]);
		candidates_from_guards(detector, &open);
	}
	for (uint32_t i = 0; detector->may_write && i < by_flowbit->count; i++)
		if (detector->may_write & state_sign(by_flowbit->items[i].needs_bit) &&
		    guard_passes(&by_flowbit->items[i], detector->match.packet))
			consider(detector, by_flowbit->items[i].rule);
}

ALWAYS_INLINE void candidates_from_gates(struct detector *detector, const struct guards *by_flowbit)
{
	if (by_flowbit->count)
		consider_gates(detector, by_flowbit);
}

ALWAYS_INLINE void candidates_from_pins(struct detector *detector, const struct filter *filter,
					struct span bytes)
{
	if (filter->anchored)
		anchored_lookup(filter->anchored, bytes, consider, detector);
}

/* Whether no occurrence of the pattern can have its secondary pattern. */
static bool lacks_companion(const struct secondary *secondary, const struct hit *hit,
			    const struct scanned *scanned)
{
	int64_t from = (int64_t)hit->first_end + secondary->from, to = (int64_t)hit->last_end + secondary->to;
	bool is_within = from >= (int64_t)scanned->from && to <= (int64_t)scanned->to;
	if (!secondary->pattern.len || !(is_within || scanned->is_whole))
		return false;
	from = from > 0 ? from : 0;
	to = to < (int64_t)scanned->to ? to : (int64_t)scanned->to;
	return to <= from ||
	       !search_literal((struct span){ scanned->bytes + from, (size_t)(to - from) },
			       (struct span){ secondary->pattern.bytes, secondary->pattern.len },
			       secondary->pattern.nocase);
}

void candidates_from_hits(struct detector *detector, const struct filter *filter, const struct hits *hits,
			  const struct scanned *scanned)
{
	for (const struct hit *hit = hits->items; hit < hits->items + hits->count; hit++) {
		if (hit->last_end <= scanned->from || hit->first_end > scanned->to)
			continue;
		for (uint32_t i = filter->pattern_start[hit->pattern];
		     i < filter->pattern_start[hit->pattern + 1]; i++) {
			detector->reached |= REACHED_PATTERN;
			if (!lacks_companion(&filter->pattern_rules[i].secondary, hit, scanned))
				consider(detector, filter->pattern_rules[i].rule);
		}
	}
}

ALWAYS_INLINE void candidates_from_scan_after(struct detector *detector, const struct filter *filter,
					      struct span before, struct span bytes, struct hits *hits)
{
	if (!filter->floating)
		return;
	mspm_scan_after(filter->floating, before, bytes, hits);
	if (UNLIKELY(hits->count))
		candidates_from_hits(detector, filter, hits, &(struct scanned){ bytes.data, 0, bytes.len });
}

ALWAYS_INLINE void candidates_from_scan(struct detector *detector, const struct filter *filter,
					struct span bytes)
{
	if (!filter->floating)
		return;
	mspm_scan(filter->floating, bytes, &detector->hits);
	if (UNLIKELY(detector->hits.count))
		candidates_from_hits(detector, filter, &detector->hits,
				     &(struct scanned){ bytes.data, 0, bytes.len, .is_whole = true });
}

uint32_t candidates_take(struct detector *detector)
{
	uint32_t *ids = detector->candidates, count = detector->candidate_count;
	if (count <= MAX_INSERTION_SORT) {
		for (uint32_t i = 0; i < count; i++) {
			uint32_t id = ids[i], at = i;
			detector->candidate_bits[id / 64] = 0;
			for (; at && ids[at - 1] > id; at--)
				ids[at] = ids[at - 1];
			ids[at] = id;
		}
	} else {
		for (uint32_t word = 0, at = 0; at < count; word++)
			for (uint64_t *bits = &detector->candidate_bits[word]; *bits; *bits &= *bits - 1)
				ids[at++] = word * 64 + (uint32_t)__builtin_ctzll(*bits);
	}
	detector->candidate_count = 0;
	detector->may_write = 0;
	return count;
}
