#include "verdict/nodes.h"

#include "verdict/action.h"
#include "verdict/alerts.h"

unsigned nodes_decide(struct verdict *verdict, unsigned node)
{
	unsigned decisions = 0;
	for (struct alert *alert = verdict->alerts; alert < verdict->alerts + verdict->alert_count; alert++) {
		if (alert->rule->node != node)
			continue;
		if (!alert->is_decided)
			alert->decision = action_decide(verdict, alert, decisions & DECISION_PASS);
		alert->is_decided = true;
		decisions |= alert->decision;
	}
	return decisions;
}

static void enforce(struct verdict *verdict)
{
	for (struct alert *alert = verdict->alerts; alert < verdict->alerts + verdict->alert_count; alert++) {
		if (alert->decision & DECISION_MATCH) {
			action_block(verdict, alert, ACTION_DROP);
			alert->decision |= DECISION_DROP;
		}
	}
}

/*
 * The stream has taken the dropped packet's bytes, so a resend of them will match nothing. The nodes that the
 * packet did not get to must therefore decide now.
 */
static void decide_unvisited(struct verdict *verdict)
{
	for (struct alert *alert = verdict->alerts; alert < verdict->alerts + verdict->alert_count; alert++)
		if (!alert->is_decided && alert->holds_for_flow &&
		    rule_node_roles(verdict->graph, alert->rule) & NODE_REACHABLE)
			nodes_decide(verdict, alert->rule->node);
	enforce(verdict);
}

void nodes_conclude(struct verdict *verdict, bool is_dropped)
{
	const struct flow *flow = verdict->match->flow;
	if (is_dropped)
		enforce(verdict);
	if (is_dropped && flow && !(flow->flags & FLOW_BLOCKED))
		decide_unvisited(verdict);
	for (struct alert *alert = verdict->alerts; alert < verdict->alerts + verdict->alert_count; alert++)
		if (alert->decision & DECISION_LOG)
			alert_raise(verdict, alert);
	alerts_clear(verdict);
}

void nodes_decide_late(struct verdict *verdict)
{
	for (struct alert *alert = verdict->alerts; alert < verdict->alerts + verdict->alert_count; alert++) {
		unsigned roles = rule_node_roles(verdict->graph, alert->rule);
		if (!alert->is_decided && roles & NODE_HAS_FLOW)
			nodes_decide(verdict, alert->rule->node);
		if (alert->decision & DECISION_MATCH && roles & NODE_DROPS)
			alert->decision |= DECISION_DROP;
	}
	nodes_conclude(verdict, false);
}
