/* Rules on one packet: its headers, and its payload apart from any stream. */
#include "detect/raw.h"

bool has_literals(const struct detector *detector, const struct rule *rule, const struct view *view,
		  uint16_t *missing)
{
	for (size_t i = 0; i < rule->literal_count && !detector->ruleset->unfiltered; i++) {
		if (!rule->literals[i].buffer->transforms && !view_has(view, &rule->literals[i])) {
			*missing = (uint16_t)i;
			return false;
		}
	}
	return true;
}

/* To Suricata, ciphertext, a fragment and a tunnel's outer packet have no payload that `dsize` could measure.
 */
static bool hides_payload(const struct detector *detector, const struct rule *rule)
{
	const struct flow *flow = detector->match.flow;
	return rule->min_dsize && rule->dialect == DIALECT_SURICATA &&
	       (detector->match.packet->flags & (PACKET_FRAGMENT | PACKET_TUNNEL) ||
		(flow && flow->flags & FLOW_OPAQUE));
}

/* As in Suricata, an action holds for the whole flow if the rule speaks of its ends, its service or its
 * stream. */
static bool holds_for_flow(const struct packet *packet, const struct rule *rule)
{
	if (rule->flags & (RULE_ADDRESSES_ONLY | RULE_PACKET))
		return rule->flags & RULE_ADDRESSES_ONLY;
	if (rule->flags & RULE_PAYLOAD)
		return packet->ip_proto == IPPROTO_TCP;
	return !(rule->flags & RULE_READS_STATE) &&
	       (rule->services || rule->flags & RULE_SERVICE_ONLY || rule->dialect != DIALECT_SURICATA);
}

bool packet_matches(struct detector *detector, const struct rule *rule)
{
	const struct packet *packet = detector->match.packet;
	uint16_t missing;
	detector->payload = (struct view){ packet_payload(packet) };
	detector->scratch_used = 0;
	if (!detector->ruleset->unfiltered &&
	    (packet->payload_len < rule->min_dsize || packet->payload_len > rule->max_dsize ||
	     (packet->tcp_flags & rule->tcp_flags_mask) != rule->tcp_flags || rule_lacks_bit(detector, rule)))
		return false;
	if (hides_payload(detector, rule))
		return false;
	return has_literals(detector, rule, &detector->payload, &missing) &&
	       rule_try(detector, rule, holds_for_flow(packet, rule)) == OUTCOME_MATCH;
}

static bool step_lone_packet(struct detector *detector, struct watch *watch, const struct rule *rule)
{
	if (!(rule->flags & RULE_FIELDS) &&
	    (!(rule->flags & RULE_STREAM_ONLY) || detector->match.packet->ip_proto != IPPROTO_TCP))
		packet_matches(detector, rule);
	return false;
}

static bool step_streamed_packet(struct detector *detector, struct watch *watch, const struct rule *rule)
{
	/* The stream may have had some of these bytes, and one match must not count twice. */
	if (!(rule->flags & RULE_FIELDS) &&
	    (is_packet_rule(rule) || (is_anchored_on_packets(rule) && !alerts_have(detector, rule))))
		packet_matches(detector, rule);
	return false;
}

static bool step_replacer(struct detector *detector, struct watch *watch, const struct rule *rule)
{
	if (packet_matches(detector, rule) && detector->is_inline && !detector->match.flow->is_mirrored)
		match_replace(rule, &detector->match);
	return false;
}

static ALWAYS_INLINE void collect_whole(struct detector *detector, const struct filter *filter,
					struct span bytes)
{
	candidates_from_scan(detector, filter, bytes);
	candidates_from_pins(detector, filter, bytes);
	candidates_from_guards(detector, &filter->always);
}

/* It runs before reassembly, so that the stream holds what the receiver gets, and a resend compares equal. */
void raw_replace(struct detector *detector)
{
	collect_whole(detector, &detector->ruleset->replacers, packet_payload(detector->match.packet));
	candidates_from_guards(detector, &detector->ruleset->replacers.gated);
	fields_reset(detector, NULL);
	watches_step(detector, NULL, step_replacer);
}

void collect_header_rules(struct detector *detector, const struct group *const *groups, unsigned count)
{
	struct flow *flow = detector->match.flow;
	unsigned direction_bit = 1U << detector->match.direction;

	detector->service_is_news = flow && (flow->flags & FLOW_PROBED || flow->probed & direction_bit) &&
				    !(flow->service_judged & direction_bit);
	if (detector->service_is_news)
		flow->service_judged |= direction_bit;
	if (!flow || !(flow->addresses_judged & direction_bit)) {
		bool is_named = candidates_from_addresses(detector);
		if (flow)
			flow->addresses_judged |= is_named ? direction_bit : ON_BOTH;
	}
	for (unsigned i = 0; i < count; i++)
		if (groups[i]->packet.always.count)
			candidates_from_guards(detector, &groups[i]->packet.always);
}

void raw_headers(struct detector *detector)
{
	const struct group *groups[MAX_GROUPS];
	unsigned count = groups_of(detector, PART_PACKET, groups);
	collect_packet_rules(detector, groups, count);
	collect_gated(detector, groups, count, true, false);
	if (detector->candidate_count) {
		fields_reset(detector, NULL);
		watches_step(detector, NULL, step_lone_packet);
	}
}

static bool step_service(struct detector *detector, struct watch *watch, const struct rule *rule)
{
	if (rule->dialect == DIALECT_SURICATA && !(rule->flags & (RULE_PACKET | RULE_PAYLOAD)) &&
	    (rule_is_verdict(detector, rule) || !detector->match.packet))
		rule_try(detector, rule, true);
	return false;
}

void raw_service(struct detector *detector, enum direction direction)
{
	const struct flow *flow = detector->match.flow;
	const struct guards *guards = &detector->ruleset->by_service[flow->service][direction].packet.always;
	if (!flow->service || !guards->count || flow->service_judged & 1U << direction || detector->is_inline)
		return;
	detector_face(detector, direction);
	candidates_from_guards(detector, guards);
	fields_reset(detector, NULL);
	watches_step(detector, NULL, step_service);
}

static ALWAYS_INLINE void judge_by(struct detector *detector, const struct group *const *groups,
				   unsigned count, bool streamed, bool has_payload)
{
	struct span payload = packet_payload(detector->match.packet);
	bool with_headers = !detector->headers_judged;
	collect_packet_rules(detector, groups, count);
	has_payload = has_payload && effort_allows(detector, EFFORT_SMALL);
	if (has_payload) {
		detector->reached |= REACHED_SCANNED;
		counter_add(detector->counters, COUNTER_detect_raw_bytes, streamed ? 0 : payload.len);
		for (unsigned i = 0; i < count; i++)
			collect_whole(detector, &groups[i]->payload, payload);
	}
	collect_gated(detector, groups, count, with_headers, has_payload);
	if (detector->candidate_count) {
		fields_reset(detector, NULL);
		watches_step(detector, NULL, streamed ? step_streamed_packet : step_lone_packet);
	}
}

static NEVER_INLINE void judge_packet(struct detector *detector, bool streamed, bool has_payload)
{
	const struct group *groups[MAX_GROUPS];
	unsigned count = groups_of(detector, PART_PACKET | (has_payload ? PART_PAYLOAD : 0), groups);
	judge_by(detector, groups, count, streamed, has_payload);
}

NEVER_INLINE void raw_datagram(struct detector *detector)
{
	const struct flow *flow = detector->match.flow;
	const enum direction direction = detector->match.direction;
	const struct group *any = &detector->ruleset->any[TRANSPORT_UDP][direction];
	/* Most meet no other group, and for one the loops compile away. */
	if (LIKELY(flow->rule_parts[direction] == PART_PAYLOAD && !(flow->flags & FLOW_OPAQUE) &&
		   !detector->fields_only))
		judge_by(detector, &any, 1, false, true);
	else
		raw_packet(detector, false);
}

ALWAYS_INLINE void raw_packet(struct detector *detector, bool streamed)
{
	const struct flow *flow = detector->match.flow;
	bool has_payload = detector->match.packet->payload_len && !(flow && flow->flags & FLOW_OPAQUE);
	if ((has_payload || !(detector->headers_judged || has_no_header_rules(detector))) &&
	    LIKELY(!detector->fields_only))
		judge_packet(detector, streamed, has_payload);
}
