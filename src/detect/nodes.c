/* A packet's matches under a policy graph, where each node settles its own share. See pipeline/passes.h. */
#include "detect/detector.h"

static unsigned stance_of(const struct detector *detector, const struct alert *alert)
{
	return detector_stance(detector, alert->rule);
}

unsigned nodes_settle(struct detector *detector, unsigned node)
{
	unsigned rulings = 0;
	for (unsigned i = 0; i < detector->alert_count; i++) {
		struct alert *alert = &detector->alerts[i];
		if (alert->rule->node != node)
			continue;
		if (!alert->is_judged)
			alert->ruling = alert_judge(detector, alert, rulings & RULING_PASS);
		alert->is_judged = true;
		rulings |= alert->ruling;
	}
	return rulings;
}

static bool is_blocked(const struct detector *detector)
{
	return detector->match.flow && detector->match.flow->flags & FLOW_BLOCKED;
}

static void enforce(struct detector *detector)
{
	for (unsigned i = 0; i < detector->alert_count; i++) {
		struct alert *alert = &detector->alerts[i];
		if (alert->ruling & RULING_MATCH) {
			alert_block(detector, alert, ACTION_DROP);
			alert->ruling |= RULING_DROP;
		}
	}
}

/*
 * The stream has taken the dropped packet's bytes, so a resend of them will match nothing. The nodes that the
 * packet did not live to see must therefore have their say now.
 */
static void settle_unreached(struct detector *detector)
{
	for (unsigned i = 0; i < detector->alert_count; i++) {
		const struct alert *alert = &detector->alerts[i];
		if (!alert->is_judged && alert->holds_for_flow &&
		    stance_of(detector, alert) & STANCE_IN_REACH)
			nodes_settle(detector, alert->rule->node);
	}
	enforce(detector);
}

void nodes_conclude(struct detector *detector, bool is_dropped)
{
	if (is_dropped)
		enforce(detector);
	if (is_dropped && detector->match.flow && !is_blocked(detector))
		settle_unreached(detector);
	for (unsigned i = 0; i < detector->alert_count; i++)
		if (detector->alerts[i].ruling & RULING_LOG)
			alert_raise(detector, &detector->alerts[i]);
	alerts_clear(detector);
}

void nodes_settle_late(struct detector *detector)
{
	for (unsigned i = 0; i < detector->alert_count; i++) {
		struct alert *alert = &detector->alerts[i];
		unsigned stance = stance_of(detector, alert);
		if (!alert->is_judged && stance & STANCE_HAS_FLOW)
			nodes_settle(detector, alert->rule->node);
		if (alert->ruling & RULING_MATCH && stance & STANCE_DROPS)
			alert->ruling |= RULING_DROP;
	}
	nodes_conclude(detector, false);
}
