#include "verdict/limit.h"
#include "verdict/blocks.h"
#include "verdict/exemptions.h"

enum coverage_depth flow_coverage(const struct verdict *verdict, struct flow *flow)
{
	/* Under a graph any match may lead to `drop`. */
	if (verdict->graph && verdict->graph->can_drop)
		return COVERS_FIELDS;
	const struct coverage *coverage = &verdict->ruleset->coverage;
	if (!flow || !coverage->count)
		return coverage->count ? COVERS_FIELDS : COVERS_NOTHING;
	if (flow->rules_generation != verdict->ruleset->generation)
		return coverage_of(coverage, flow);
	if (flow->coverage == COVERS_UNKNOWN)
		flow->coverage = coverage_of(coverage, flow);
	return flow->coverage;
}

bool limit_guards(const struct verdict *verdict, struct flow *flow, enum coverage_depth hidden)
{
	return verdict->is_inline && !(flow && flow->is_mirrored) &&
	       verdict->settings->uninspected == UNINSPECTED_AUTO && flow_coverage(verdict, flow) >= hidden;
}

bool limit_blocks(const struct verdict *verdict, const struct packet *packet, bool is_guarded)
{
	/* No receiver acts on a mirrored packet. */
	return (is_guarded || verdict->settings->uninspected == UNINSPECTED_DROP) &&
	       !(packet->flags & PACKET_MIRRORED) && !exemptions_cover(verdict->exemptions, packet, 0);
}

static void note(struct verdict *verdict, enum limit limit, enum coverage_depth hidden, bool blocks)
{
	if (!verdict->limit || (blocks && !verdict->limit_blocks)) {
		verdict->limit = limit;
		verdict->limit_blocks = blocks;
		verdict->limit_hides = hidden;
	}
}

void limit_note(struct verdict *verdict, enum limit limit, enum coverage_depth hidden)
{
	note(verdict, limit, hidden, limit_guards(verdict, match_real_flow(verdict->match), hidden));
}

void limit_meet(struct verdict *verdict, enum limit limit, enum coverage_depth hidden)
{
	counter_add(verdict->counters, limit_table[limit].counter, 1);
	limit_note(verdict, limit, hidden);
}

void limit_meet_rule(struct verdict *verdict, enum limit limit, const struct rule *rule)
{
	counter_add(verdict->counters, limit_table[limit].counter, 1);
	bool matters = rule->flags & RULE_ENFORCES || rule_node_roles(verdict->graph, rule) & NODE_STEERS;
	note(verdict, limit, COVERS_UNKNOWN, matters && limit_guards(verdict, NULL, COVERS_HEADERS));
}

void limit_log(struct verdict *verdict, enum limit limit, enum limit_action action,
	       const struct packet *packet, const struct flow *flow)
{
	struct event_sink *sink = verdict->events;
	if (action != LIMIT_PASSED)
		blocks_add(verdict->blocks, packet, flow,
			   &(struct block_cause){ action == LIMIT_PACED ? DROP_paced : DROP_uninspected,
						  .limit = limit });
	if (!event_is_due(&sink->limits[limit], sink->limits_a_second, packet->time_us))
		return;
	sink->emit(sink, &(struct event){
				 .type = EVENT_LIMIT,
				 .limit = limit,
				 .limit_action = verdict->is_inline ? action : LIMIT_PASSED,
				 .time_us = packet->time_us,
				 .packet = packet,
				 .flow = flow,
				 .direction = flow ? flow_direction(flow, packet) : TO_SERVER,
			 });
}

void limit_apply(struct verdict *verdict)
{
	struct packet *packet = verdict->match->packet;
	struct flow *flow = verdict->match->flow;
	bool blocks =
		limit_blocks(verdict, packet, verdict->limit_blocks && !(flow && flow->flags & FLOW_PASSED));
	COUNT(verdict->counters, uninspected);
	limit_log(verdict, verdict->limit, blocks ? LIMIT_BLOCKED : LIMIT_PASSED, packet, flow);
	if (!blocks)
		return;
	if (!packet->drop)
		packet->drop = DROP_uninspected;
	/* The stream has taken these bytes, so their resend would pass uninspected. */
	if (flow && flow->ip_proto == IPPROTO_TCP && !verdict->match->is_stray)
		flow->flags |= FLOW_BLOCKED;
}

enum drop_reason limit_meet_undecoded(struct verdict *verdict, const struct packet *packet, enum limit limit)
{
	if (packet->flags & PACKET_CUT && limit == LIMIT_malformed)
		limit = LIMIT_cut;
	/* No sender chooses a snap length. No receiver takes broken headers, but it may take very long ones.
	 */
	bool hides_match = limit != LIMIT_cut && (limit != LIMIT_malformed || packet->len > UINT16_MAX);
	bool blocks =
		limit_blocks(verdict, packet, hides_match && limit_guards(verdict, NULL, COVERS_HEADERS));
	counter_add(verdict->counters, limit_table[limit].counter, 1);
	limit_log(verdict, limit, blocks ? LIMIT_BLOCKED : LIMIT_PASSED, packet, NULL);
	return blocks ? DROP_uninspected : DROP_none;
}

bool limit_drops_ambiguous(const struct verdict *verdict)
{
	return verdict->settings->uninspected == UNINSPECTED_DROP ||
	       flow_coverage(verdict, verdict->match->flow) >= COVERS_PAYLOAD;
}

struct flow_storage *limit_storage(struct verdict *verdict)
{
	struct flow_storage *storage = flow_storage_get(verdict->match->flow, verdict->arena);
	if (!storage)
		limit_meet(verdict, LIMIT_memory, COVERS_PAYLOAD);
	return storage;
}
