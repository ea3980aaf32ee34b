#include "verdict/alerts.h"

#include "base/heap.h"
#include "verdict/limit.h"

struct alert *alerts_create(const struct ruleset *ruleset)
{
	return heap_zalloc(MAX_ALERTS + ALERT_KINDS * ruleset->list->count, sizeof(struct alert));
}

/* Where the rule's next match goes: after its earlier ones. */
static struct alert *place_of(const struct verdict *verdict, const struct rule *rule)
{
	unsigned low = 0, high = verdict->alert_count;
	while (low < high) {
		unsigned middle = (low + high) / 2;
		if (verdict->alerts[middle].rule <= rule)
			low = middle + 1;
		else
			high = middle;
	}
	return &verdict->alerts[low];
}

bool alerts_have(const struct verdict *verdict, const struct rule *rule)
{
	for (const struct alert *alert = place_of(verdict, rule);
	     alert > verdict->alerts && (--alert)->rule == rule;)
		if (alert->direction == verdict->match->direction)
			return true;
	return false;
}

void alerts_add(struct verdict *verdict, const struct rule *rule, bool holds_for_flow, struct parse *parse,
		struct message *message)
{
	const struct match *match = verdict->match;
	if (rule->flags & RULE_NO_ALERT && rule->action == ACTION_ALERT &&
	    !(rule->flags & (RULE_BYPASS | RULE_RATE_FILTERED)))
		return;
	enum direction direction = match->direction;
	if (UNLIKELY(match->real_flow))
		direction = match->real_flow->port[TO_SERVER] != match->source_port ||
			    match->real_flow->address[TO_SERVER] != match->source;
	struct alert *alert = place_of(verdict, rule);
	for (struct alert *like = alert;
	     like > verdict->alerts && (--like)->rule == rule && !like->description;) {
		if (like->direction == direction && like->holds_for_flow == holds_for_flow) {
			like->matches++;
			return;
		}
	}
	memmove(alert + 1, alert, (size_t)(verdict->alerts + verdict->alert_count++ - alert) * sizeof *alert);
	*alert = (struct alert){ rule,
				 descriptions_add(verdict->descriptions, parse, message, match->direction),
				 .matches = 1, .direction = direction, .holds_for_flow = holds_for_flow };
	if (alert->description)
		descriptions_add_context(verdict->descriptions, rule, match);
}

static void emit(struct verdict *verdict, enum event_type type, const struct alert *alert, bool blocks)
{
	const struct match *match = verdict->match;
	const enum event_verdict if_blocks =
		verdict->is_inline && match->packet ? EVENT_BLOCKED : EVENT_WOULD_BLOCK;
	struct event event = {
		.type = type,
		.verdict = blocks ? if_blocks : EVENT_ALLOWED,
		.rule = alert->rule,
		.node = alert->rule->node,
		.time_us = match->time_us,
		.packet = match->packet,
		.flow = match->flow,
		.direction = alert->direction,
		.flowvars = match_flowvars(match),
	};
	if (alert->description)
		event.transaction = *alert->description;
	verdict->events->emit(verdict->events, &event);
}

static void start_tag(struct verdict *verdict, const struct rule *rule)
{
	struct flow_storage *storage = limit_storage(verdict);
	if (!storage)
		return;
	storage->tag_rule = (uint32_t)(rule - verdict->ruleset->rules);
	storage->tag_packets = rule->tag_packets ? rule->tag_packets : UINT32_MAX;
	storage->tag_until_us = rule->tag_seconds
					? verdict->match->time_us + (uint64_t)rule->tag_seconds * US_PER_S
					: UINT64_MAX;
}

void alerts_log_tagged(struct verdict *verdict)
{
	struct flow_storage *storage = verdict->match->flow->storage;
	if (verdict->match->time_us > storage->tag_until_us) {
		storage->tag_packets = 0;
		return;
	}
	storage->tag_packets--;
	emit(verdict, EVENT_TAGGED,
	     &(struct alert){ &verdict->ruleset->rules[storage->tag_rule],
			      .direction = verdict->match->direction },
	     false);
}

void alert_raise(struct verdict *verdict, const struct alert *alert)
{
	uint32_t logged = (uint32_t)min_u64(alert->events, MAX_ALERTS - verdict->alerts_logged);
	verdict->alerts_logged += logged;
	counter_add(verdict->counters, COUNTER_detect_alert, logged);
	counter_add(verdict->counters, COUNTER_detect_alert_overflow, alert->events - logged);
	while (logged--)
		emit(verdict, EVENT_ALERT, alert, alert->decision & DECISION_DROP);
	if (!verdict->match->flow)
		return;
	verdict->match->flow->flags |= FLOW_ALERTED;
	if (alert->rule->tag_packets || alert->rule->tag_seconds)
		start_tag(verdict, alert->rule);
}

void alerts_clear(struct verdict *verdict)
{
	verdict->alert_count = verdict->alerts_logged = 0;
	descriptions_clear(verdict->descriptions);
}
