/* A packet's matches: queued, put in rule order, and then logged and acted on. */
#include "detect/detector.h"
#include "explain/hooks.h"

enum { MICROSECONDS = 1000000 };

/* The message will be gone when the alert is logged, so what it shows is copied now. */
static void copy_values(struct detector *detector, struct alert *alert, struct message *message)
{
	size_t scratch_used = detector->scratch_used;
	alert->message = message;
	for (unsigned field = 0;
	     field < protocols[message->service]->field_count && alert->value_count < EVENT_VALUES_MOST;
	     field++) {
		struct event_value *value = &alert->values[alert->value_count];
		if (alert->fields_copied & BIT(field) || !journal_value(detector, message, field, value) ||
		    value->bytes.len > ALERT_BYTES - detector->alert_bytes_used)
			continue;
		value->bytes.data = memcpy(detector->alert_bytes + detector->alert_bytes_used,
					   value->bytes.data, value->bytes.len);
		detector->alert_bytes_used += value->bytes.len;
		alert->fields_copied |= BIT(field);
		alert->value_count++;
	}
	detector->scratch_used = scratch_used;
}

void alerts_describe(struct detector *detector, struct message *message, bool is_ending)
{
	for (unsigned i = 0; i < detector->alert_count; i++) {
		struct alert *alert = detector->alert_order[i];
		bool is_its_own =
			alert->message ? alert->message == message : alert->direction == message->direction;
		if (alert->is_described || !is_its_own)
			continue;
		copy_values(detector, alert, message);
		alert->is_described = is_ending;
	}
}

/* When the queue is full, the rule latest in the order gives way, so that alerts cannot crowd out a drop. */
static struct alert *make_room(struct detector *detector, const struct rule *rule)
{
	struct alert **order = detector->alert_order;
	if (detector->graph && !nodes_have_room(detector, rule))
		return NULL;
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
	if (UNLIKELY(detector->explanation))
		explain_match(detector, rule);
	struct alert *alert = is_silent ? NULL : make_room(detector, rule);
	if (!alert)
		return;
	alert->rule = rule;
	alert->direction = detector->match.direction;
	alert->holds_for_flow = holds_for_flow;
	alert->is_judged = false;
	alert->ruling = 0;
	alert->value_count = 0;
	alert->is_described = false;
	alert->message = NULL;
	alert->fields_copied = 0;
	if (detector->message)
		copy_values(detector, alert, detector->message);
}

static void emit(struct detector *detector, enum event_type type, const struct alert *alert, bool blocks)
{
	struct event event = {
		.type = type,
		.verdict = !blocks					   ? EVENT_ALLOWED
			   : detector->is_inline && detector->match.packet ? EVENT_BLOCKED
									   : EVENT_WOULD_BLOCK,
		.rule = alert->rule,
		.node = alert->rule->node,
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

/*
 * A passive Suricata judges a TCP packet in two stages: the packet at once, and its stream bytes when they
 * are acknowledged. A pass silences only the rules of its own stage, and a verdict on stream bytes is too
 * late for their ACK.
 */
enum { ON_PACKET = 1, ON_ACK = 2 };

static bool is_staged(const struct detector *detector, const struct rule *rule)
{
	const struct packet *packet = detector->match.packet;
	const struct flow *flow = detector->match.flow;
	return !detector->is_inline && !detector->graph && rule->dialect == DIALECT_SURICATA && flow &&
	       flow->ip_proto == IPPROTO_TCP &&
	       (!packet || (packet->tcp_flags & TCP_ACK && !detector->packet_stray));
}

static unsigned stages_of(const struct detector *detector, const struct rule *rule)
{
	if (!is_staged(detector, rule))
		return ON_PACKET | ON_ACK;
	if (rule->flags & RULE_FIELDS)
		return ON_ACK;
	if (rule->flags & RULE_PACKET || !(rule->flags & RULE_PAYLOAD))
		return ON_PACKET;
	return rule->flags & RULE_ANCHORED ? ON_PACKET | ON_ACK : ON_ACK;
}

/* A rule that says nothing of one packet would match again in the second stage. */
static unsigned stages_silenced(const struct detector *detector, const struct alert *alert)
{
	unsigned stages = stages_of(detector, alert->rule);
	if (alert->ruling & RULING_PASS)
		return stages | (alert->rule->flags & RULE_PACKET ? 0 : ON_ACK);
	return alert->ruling & RULING_DROP && alert->holds_for_flow && stages == ON_PACKET ? ON_ACK : 0;
}

static void flow_condemn(struct detector *detector, const struct alert *alert, enum flow_flag verdict)
{
	bool waits = is_staged(detector, alert->rule) && stages_of(detector, alert->rule) & ON_ACK;
	struct detect_flow *state = waits ? detector_flow_state(detector) : NULL;
	if (state)
		state->unacknowledged[alert->direction] |= verdict;
	else
		detector->match.flow->flags |= verdict;
}

void alert_block(struct detector *detector, const struct alert *alert, enum action action)
{
	struct packet *packet = detector->match.packet;
	/* A passive Suricata stops inspecting a flow that it would block; a passive Snort goes on. */
	bool ends_flow = detector->is_inline || alert->rule->dialect == DIALECT_SURICATA;
	if (alert->holds_for_flow && ends_flow && detector->match.flow)
		flow_condemn(detector, alert, FLOW_BLOCKED);
	if (!packet)
		return;
	if (packet->drop != DROP_rule)
		detector->blocker = alert->rule;
	if (packet->drop != DROP_policy)
		packet->drop = DROP_rule;
	if (action == ACTION_REJECT && alert->rule->flags & RULE_REJECT_RECEIVER)
		packet->flags |= PACKET_REJECT_PEER;
	if (action == ACTION_REJECT &&
	    (alert->rule->flags & RULE_REJECT_SENDER || !(alert->rule->flags & RULE_REJECT_RECEIVER)))
		packet->flags |= PACKET_REJECT;
}

void alert_raise(struct detector *detector, const struct alert *alert)
{
	COUNT(detector->counters, detect_alert);
	emit(detector, EVENT_ALERT, alert, alert->ruling & RULING_DROP);
	if (!detector->match.flow)
		return;
	detector->match.flow->flags |= FLOW_ALERTED;
	if (alert->rule->tag_packets || alert->rule->tag_seconds)
		start_tag(detector, alert->rule);
}

unsigned alert_judge(struct detector *detector, const struct alert *alert, bool is_passed)
{
	const struct rule *rule = alert->rule;
	enum action action = rule->action;
	if (is_passed) {
		COUNT(detector->counters, detect_suppressed);
		return 0;
	}
	if (detector->match.flow)
		detector_face(detector, alert->direction);
	enum threshold_result result = match_threshold(rule, &detector->match, &action);
	if (UNLIKELY(detector->explanation))
		explain_ruling(detector, rule, result, action);
	if (result != THRESHOLD_FIRE)
		COUNT(detector->counters, detect_suppressed);
	if (result == THRESHOLD_BELOW)
		return 0;
	bool passes_flow = rule->flags & RULE_BYPASS || (action == ACTION_PASS && alert->holds_for_flow);
	unsigned ruling = passes_flow ? RULING_PASS_FLOW : 0;
	if (action == ACTION_PASS)
		return ruling | RULING_PASS;
	if (action != ACTION_ALERT) {
		alert_block(detector, alert, action);
		ruling |= RULING_DROP;
	}
	if (rule->flags & RULE_NO_ALERT)
		return ruling;
	return ruling | RULING_MATCH | (result == THRESHOLD_FIRE ? RULING_LOG : 0);
}

static void settle_all(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	const struct detect_flow *state = flow ? flow->detect : NULL;
	unsigned silent =
		state && (state->unacknowledged[TO_SERVER] || state->unacknowledged[TO_CLIENT]) ? ON_ACK : 0;
	for (unsigned i = 0; i < detector->alert_count; i++) {
		struct alert *alert = detector->alert_order[i];
		alert->ruling = alert_judge(detector, alert, !(stages_of(detector, alert->rule) & ~silent));
		if (flow && alert->ruling & RULING_PASS_FLOW)
			flow_condemn(detector, alert, FLOW_PASSED);
		silent |= stages_silenced(detector, alert);
		if (alert->ruling & RULING_LOG)
			alert_raise(detector, alert);
	}
}

void alerts_settle(struct detector *detector)
{
	enum stage stage = profile_enter(detector->profile, STAGE_alert);
	if (detector->graph)
		nodes_settle_late(detector);
	else if (detector->match.flow && detector->match.flow->flags & FLOW_PASSED)
		counter_add(detector->counters, COUNTER_detect_suppressed, detector->alert_count);
	else
		settle_all(detector);
	detector->alert_count = 0;
	detector->alert_bytes_used = 0;
	profile_enter(detector->profile, stage);
}
