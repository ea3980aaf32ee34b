/* A packet's matches: queued, put in rule order, and then logged and acted on. */
#include "detect/detector.h"

enum { MICROSECONDS = 1000000 };

/* The message will be gone when the alert is logged, so what it shows is copied now. */
static void copy_values(struct detector *detector, struct alert *alert)
{
	struct message *message = detector->message;
	const struct protocol *protocol = protocols[message->service];
	size_t scratch_used = detector->scratch_used;
	for (unsigned field = 0; field < protocol->field_count && alert->value_count < EVENT_VALUES_MOST;
	     field++) {
		const struct field *row = &protocol->fields[field];
		struct span bytes;
		if (!row->event_key || !(message->ready & BIT(field)) ||
		    !message->get(&detector->parse, message, &(struct field_request){ field }, &bytes))
			continue;
		bytes.len = min_u64(bytes.len, EVENT_VALUE_BYTES_MOST);
		if (!bytes.len || bytes.len > ALERT_BYTES - detector->alert_bytes_used)
			continue;
		bytes.data =
			memcpy(detector->alert_bytes + detector->alert_bytes_used, bytes.data, bytes.len);
		detector->alert_bytes_used += bytes.len;
		alert->values[alert->value_count++] =
			(struct event_value){ row->event_key, bytes, row->kind == FIELD_NUMBER };
	}
	detector->scratch_used = scratch_used;
}

/* When the queue is full, the rule latest in the order gives way, so that alerts cannot crowd out a drop. */
static struct alert *make_room(struct detector *detector, const struct rule *rule)
{
	struct alert **order = detector->alert_order;
	if (detector->alert_count == ALERTS_MOST) {
		COUNT(detector->counters, detect_alert_overflow);
		if (order[ALERTS_MOST - 1]->rule <= rule)
			return NULL;
		detector->alert_count--;
	}
	unsigned at = detector->alert_count++;
	struct alert *alert = order[at];
	for (; at && order[at - 1]->rule > rule; at--)
		order[at] = order[at - 1];
	return order[at] = alert;
}

void alerts_add(struct detector *detector, const struct rule *rule, bool holds_for_flow)
{
	bool is_silent =
		rule->flags & RULE_NO_ALERT && rule->action == ACTION_ALERT && !(rule->flags & RULE_BYPASS);
	struct alert *alert = is_silent ? NULL : make_room(detector, rule);
	if (!alert)
		return;
	alert->rule = rule;
	alert->direction = detector->match.direction;
	alert->holds_for_flow = holds_for_flow;
	alert->value_count = 0;
	if (detector->message)
		copy_values(detector, alert);
}

static void emit(struct detector *detector, enum event_type type, const struct alert *alert, bool blocks)
{
	struct event event = {
		.type = type,
		.verdict = !blocks					   ? EVENT_ALLOWED
			   : detector->is_inline && detector->match.packet ? EVENT_BLOCKED
									   : EVENT_WOULD_BLOCK,
		.rule = alert->rule,
		.time_us = detector->match.time_us,
		.packet = detector->match.packet,
		.flow = detector->match.flow,
		.direction = alert->direction,
		.value_count = alert->value_count,
	};
	memcpy(event.values, alert->values, alert->value_count * sizeof *alert->values);
	detector->events->emit(detector->events, &event);
}

static void start_tag(struct detector *detector, const struct rule *rule)
{
	struct detect_flow *state = detector_flow_state(detector);
	if (!state)
		return;
	state->tag_rule = (uint32_t)(rule - detector->rules);
	state->tag_packets = rule->tag_packets ? rule->tag_packets : UINT32_MAX;
	state->tag_until_us = rule->tag_seconds
				      ? detector->match.time_us + (uint64_t)rule->tag_seconds * MICROSECONDS
				      : UINT64_MAX;
}

void alerts_log_tagged(struct detector *detector)
{
	struct detect_flow *state = detector->match.flow->detect;
	if (detector->match.time_us > state->tag_until_us) {
		state->tag_packets = 0;
		return;
	}
	state->tag_packets--;
	emit(detector, EVENT_TAGGED,
	     &(struct alert){ &detector->rules[state->tag_rule], detector->match.direction }, false);
}

static void block(struct detector *detector, const struct alert *alert, enum action action)
{
	struct packet *packet = detector->match.packet;
	/* A passive Suricata stops inspecting a flow that it would block; a passive Snort goes on. */
	bool ends_flow = detector->is_inline || alert->rule->dialect == DIALECT_SURICATA;
	if (alert->holds_for_flow && ends_flow && detector->match.flow)
		detector->match.flow->flags |= FLOW_BLOCKED;
	if (!packet)
		return;
	packet->drop = DROP_rule;
	if (action == ACTION_REJECT && alert->rule->flags & RULE_REJECT_RECEIVER)
		packet->flags |= PACKET_REJECT_PEER;
	if (action == ACTION_REJECT &&
	    (alert->rule->flags & RULE_REJECT_SENDER || !(alert->rule->flags & RULE_REJECT_RECEIVER)))
		packet->flags |= PACKET_REJECT;
}

static void raise_alert(struct detector *detector, const struct alert *alert, bool blocks)
{
	COUNT(detector->counters, detect_alert);
	emit(detector, EVENT_ALERT, alert, blocks);
	if (!detector->match.flow)
		return;
	detector->match.flow->flags |= FLOW_ALERTED;
	if (alert->rule->tag_packets || alert->rule->tag_seconds)
		start_tag(detector, alert->rule);
}

/* Returns whether it was a pass, which silences the rules after it. */
static bool settle(struct detector *detector, const struct alert *alert)
{
	struct flow *flow = detector->match.flow;
	const struct rule *rule = alert->rule;
	enum action action = rule->action;
	if (flow)
		detector_face(detector, alert->direction);
	enum threshold_result result = match_threshold(rule, &detector->match, &action);
	if (result != THRESHOLD_FIRE)
		COUNT(detector->counters, detect_suppressed);
	if (result == THRESHOLD_BELOW)
		return false;
	if (flow && (rule->flags & RULE_BYPASS || (action == ACTION_PASS && alert->holds_for_flow)))
		flow->flags |= FLOW_PASSED;
	if (action == ACTION_PASS)
		return true;
	if (action != ACTION_ALERT)
		block(detector, alert, action);
	if (result == THRESHOLD_FIRE && !(rule->flags & RULE_NO_ALERT))
		raise_alert(detector, alert, action != ACTION_ALERT);
	return false;
}

/* A passive peer parses TCP bytes once they are acknowledged, too late to silence their packet's own rules.
 */
static bool silences(const struct detector *detector, const struct rule *pass, const struct rule *rule)
{
	return detector->is_inline || !(pass->flags & RULE_FIELDS) || !(rule->flags & RULE_PACKET) ||
	       detector->match.flow->ip_proto != IPPROTO_TCP;
}

void alerts_settle(struct detector *detector)
{
	enum stage stage = profile_enter(detector->profile, STAGE_alert);
	bool flow_passed = detector->match.flow && detector->match.flow->flags & FLOW_PASSED;
	const struct rule *pass = NULL;
	for (unsigned i = 0; i < detector->alert_count; i++) {
		const struct alert *alert = detector->alert_order[i];
		if (flow_passed || (pass && silences(detector, pass, alert->rule)))
			COUNT(detector->counters, detect_suppressed);
		else if (settle(detector, alert))
			pass = alert->rule;
	}
	detector->alert_count = 0;
	detector->alert_bytes_used = 0;
	profile_enter(detector->profile, stage);
}
