#include "detect/packet.h"

#include "detect/buffers.h"
#include "detect/evaluate.h"
#include "detect/pending.h"

/* To Suricata, ciphertext, a fragment and a tunnel's outer packet have no payload that `dsize` could measure.
 */
static bool hides_payload(const struct match *match, const struct rule *rule)
{
	return rule->min_dsize && rule->dialect == DIALECT_SURICATA &&
	       (match->packet->flags & (PACKET_FRAGMENT | PACKET_TUNNEL) ||
		(match->flow && match->flow->flags & FLOW_ENCRYPTED));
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

bool packet_matches(struct detect *detect, const struct rule *rule)
{
	const struct packet *packet = detect->match->packet;
	uint16_t missing;
	detect->payload = (struct view){ packet_payload(packet) };
	detect->values_used = 0;
	if (!detect->ruleset->unfiltered &&
	    (packet->payload_len < rule->min_dsize || packet->payload_len > rule->max_dsize ||
	     (packet->tcp_flags & rule->tcp_flags_mask) != rule->tcp_flags ||
	     rule_lacks_flowbit(detect, rule)))
		return false;
	return !hides_payload(detect->match, rule) && payload_has_literals(detect, rule, &missing) &&
	       rule_evaluate(detect, rule, holds_for_flow(packet, rule)) == OUTCOME_MATCH;
}

/* No rule on one packet stays pending. */
static void step_candidates(struct detect *detect, pending_step_fn *step)
{
	buffers_reset(detect, NULL);
	pending_step_all(detect, NULL, 0, step);
}

static bool step_alone(struct detect *detect, struct pending *pending, const struct rule *rule)
{
	if (!(rule->flags & RULE_FIELDS) &&
	    (!(rule->flags & RULE_STREAM_ONLY) || detect->match->packet->ip_proto != IPPROTO_TCP))
		packet_matches(detect, rule);
	return false;
}

static bool step_streamed(struct detect *detect, struct pending *pending, const struct rule *rule)
{
	/* The stream may have had some of these bytes, and one match must not count twice. */
	if (!(rule->flags & RULE_FIELDS) &&
	    (is_packet_rule(rule) ||
	     (is_anchored_on_packets(rule) && !detect->sink->has_matched(detect->sink, rule))))
		packet_matches(detect, rule);
	return false;
}

ALWAYS_INLINE void detect_packet(struct detect *detect, bool is_streamed)
{
	if (detect->prefilter->count)
		step_candidates(detect, is_streamed ? step_streamed : step_alone);
}

static bool step_replacer(struct detect *detect, struct pending *pending, const struct rule *rule)
{
	if (packet_matches(detect, rule) && detect->prefilter->is_inline && !detect->match->flow->is_mirrored)
		match_replace(rule, detect->match);
	return false;
}

void detect_replacers(struct detect *detect)
{
	step_candidates(detect, step_replacer);
}

static bool step_service(struct detect *detect, struct pending *pending, const struct rule *rule)
{
	if (rule->dialect == DIALECT_SURICATA && !(rule->flags & (RULE_PACKET | RULE_PAYLOAD)) &&
	    (rule_is_decisive(detect, rule) || !detect->match->packet))
		rule_evaluate(detect, rule, true);
	return false;
}

void detect_service(struct detect *detect)
{
	step_candidates(detect, step_service);
}
