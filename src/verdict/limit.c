#include "verdict/limit.h"

enum coverage_depth flow_coverage(const struct detector *detector, struct flow *flow)
{
	/* Under a graph any match may lead to `drop`. */
	if (detector->graph && detector->graph->can_drop)
		return COVERS_FIELDS;
	const struct coverage *coverage = &detector->ruleset->coverage;
	if (!flow || !coverage->count)
		return coverage->count ? COVERS_FIELDS : COVERS_NOTHING;
	if (flow->rules_generation != detector->ruleset->generation)
		return coverage_of(coverage, flow);
	if (flow->coverage == COVERS_UNKNOWN)
		flow->coverage = coverage_of(coverage, flow);
	return flow->coverage;
}

bool limit_guards(const struct detector *detector, struct flow *flow, enum coverage_depth hidden)
{
	return detector->is_inline && !(flow && flow->is_mirrored) &&
	       detector->settings->uninspected == UNINSPECTED_AUTO && flow_coverage(detector, flow) >= hidden;
}

bool limit_blocks(const struct detector *detector, const struct packet *packet, bool is_guarded)
{
	/* No receiver acts on a mirrored packet. */
	return (is_guarded || detector->settings->uninspected == UNINSPECTED_DROP) &&
	       !(packet->flags & PACKET_MIRRORED);
}

static void note(struct detector *detector, enum limit limit, bool blocks)
{
	if (!detector->limit || (blocks && !detector->limit_blocks)) {
		detector->limit = limit;
		detector->limit_blocks = blocks;
	}
}

void limit_note(struct detector *detector, enum limit limit, enum coverage_depth hidden)
{
	note(detector, limit,
	     limit_guards(detector, detector->real_flow ? detector->real_flow : detector->match.flow,
			  hidden));
}

void limit_meet(struct detector *detector, enum limit limit, enum coverage_depth hidden)
{
	counter_add(detector->counters, limit_table[limit].counter, 1);
	limit_note(detector, limit, hidden);
}

void limit_meet_rule(struct detector *detector, enum limit limit, const struct rule *rule)
{
	counter_add(detector->counters, limit_table[limit].counter, 1);
	bool matters = rule->flags & RULE_ENFORCES || detector_stance(detector, rule) & STANCE_STEERS;
	note(detector, limit, matters && limit_guards(detector, NULL, COVERS_HEADERS));
}

void limit_log(struct detector *detector, enum limit limit, enum limit_action action,
	       const struct packet *packet, const struct flow *flow)
{
	struct event_sink *sink = detector->events;
	if (!event_is_due(&sink->limits[limit], sink->limits_a_second, packet->time_us))
		return;
	sink->emit(sink, &(struct event){
				 .type = EVENT_LIMIT,
				 .limit = limit,
				 .limit_action = detector->is_inline ? action : LIMIT_PASSED,
				 .time_us = packet->time_us,
				 .packet = packet,
				 .flow = flow,
				 .direction = flow ? flow_direction(flow, packet) : TO_SERVER,
			 });
}

void limit_settle(struct detector *detector)
{
	struct packet *packet = detector->match.packet;
	struct flow *flow = detector->match.flow;
	bool blocks = limit_blocks(detector, packet,
				   detector->limit_blocks && !(flow && flow->flags & FLOW_PASSED));
	COUNT(detector->counters, uninspected);
	limit_log(detector, detector->limit, blocks ? LIMIT_BLOCKED : LIMIT_PASSED, packet, flow);
	if (!blocks)
		return;
	if (!packet->drop)
		packet->drop = DROP_uninspected;
	/* The stream has taken these bytes, so their resend would pass uninspected. */
	if (flow && flow->ip_proto == IPPROTO_TCP && !detector->packet_stray)
		flow->flags |= FLOW_BLOCKED;
}

enum drop_reason engine_meet_limit(struct engine *engine, const struct packet *packet, enum limit limit)
{
	struct detector *detector = &engine->detector;
	if (packet->flags & PACKET_CUT && limit == LIMIT_malformed)
		limit = LIMIT_cut;
	/* No sender chooses a snap length. No receiver takes broken headers, but it may take very long ones.
	 */
	bool hides_match = limit != LIMIT_cut && (limit != LIMIT_malformed || packet->len > UINT16_MAX);
	bool blocks =
		limit_blocks(detector, packet, hides_match && limit_guards(detector, NULL, COVERS_HEADERS));
	counter_add(detector->counters, limit_table[limit].counter, 1);
	limit_log(detector, limit, blocks ? LIMIT_BLOCKED : LIMIT_PASSED, packet, NULL);
	return blocks ? DROP_uninspected : DROP_none;
}

bool engine_can_drop(const struct engine *engine)
{
	const struct detector *detector = &engine->detector;
	return detector->settings->uninspected == UNINSPECTED_DROP ||
	       flow_coverage(detector, NULL) > COVERS_NOTHING;
}
