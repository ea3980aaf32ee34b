#include "detect/evaluate.h"
#include "detect/trial.h"

bool payload_has_literals(const struct detect *detect, const struct rule *rule, uint16_t *missing)
{
	for (size_t i = 0; i < rule->literal_count && !detect->ruleset->unfiltered; i++) {
		if (!rule->literals[i].buffer->transforms &&
		    !view_has(&detect->payload, &rule->literals[i])) {
			*missing = (uint16_t)i;
			return false;
		}
	}
	return true;
}

bool rule_lacks_flowbit(const struct detect *detect, const struct rule *rule)
{
	if (!rule->needs_bit)
		return false;
	const struct flowvars *flowvars = match_flowvars(detect->match);
	return !flowvars || !flowvars_has(flowvars, rule->needs_bit);
}

/* A flowbit that is set now must not apply to turns that are over. */
static void note_flowbit_change(struct detect *detect, uint64_t signs)
{
	struct flow *flow = detect->match->flow;
	if (!flow || !detect_storage(detect))
		return;
	flow_stop_deferring(flow);
	detect_history(detect)->count++;
	struct flowbit_change *changes = detect_history(detect)->changes, latest = { signs };
	for (unsigned direction = 0; direction < 2; direction++)
		latest.at[direction] = flow->last_speaker == 1 + direction
					       ? flow_turn_start(flow, direction)
					       : flow->stream.side[direction].window.end;
	if (memcmp(latest.at, changes->at, sizeof latest.at) == 0) {
		changes->signs |= signs;
		return;
	}
	changes[1].signs |= changes[2].signs; /* the two oldest become one */
	memmove(changes + 1, changes, 2 * sizeof *changes);
	changes[0] = latest;
}

static NEVER_INLINE void share_with_candidate(struct detect *detect, const struct rule *rule,
					      bool holds_for_flow)
{
	const struct in_force in_force = trial_enter(detect);
	const bool has_own_flowvars = detect->candidate_history;
	if (!has_own_flowvars)
		detect->match->flowvars = NULL; /* they have been written already */
	if (match_apply(rule, detect->match) && has_own_flowvars)
		note_flowbit_change(detect, rule->may_write);
	detect->sink->match(detect->sink, rule, holds_for_flow);
	trial_leave(detect, &in_force);
}

static bool is_new_match(const struct detect *detect, const struct rule_activity *activity)
{
	return LIKELY(detect->pass == PASS_FIRST) ||
	       (detect->pass == PASS_REPEAT && activity->last_packet != detect->packet_number);
}

enum outcome rule_evaluate(struct detect *detect, const struct rule *rule, bool holds_for_flow)
{
	enum stage stage = trace_stage(detect->tracer, STAGE_match);
	detect->prefilter->funnel |= FUNNEL_OPTIONS;
	COUNT(detect->counters, detect_evaluated);
	enum outcome outcome = match_rule(rule, detect->match);
	struct rule_activity *activity = &detect->scratch.activity[rule - detect->ruleset->rules];
	count_up(&activity->evaluated, 1);
	if (outcome == OUTCOME_MATCH && is_new_match(detect, activity)) {
		count_up(&activity->matched, 1);
		activity->last_packet = detect->packet_number;
		if (match_apply(rule, detect->match))
			note_flowbit_change(detect, rule->may_write);
		detect->written |= rule->may_write;
		TRACE(detect->tracer, TRACE_MATCH, rule);
		detect->sink->match(detect->sink, rule, holds_for_flow);
		if (UNLIKELY(detect->trial) && detect->trial->is_on && !rule->only_in)
			share_with_candidate(detect, rule, holds_for_flow);
	} else if (outcome == OUTCOME_LIMIT && !detect->is_out_of_time) {
		detect->sink->limit(detect->sink, LIMIT_rule_budget, rule);
	}
	TRACE(detect->tracer, TRACE_EVALUATED, rule, outcome);
	trace_stage(detect->tracer, stage);
	return outcome;
}
