/* A packet's matches: queued, put in rule order, and then logged and acted on. */
#include "detect/detector.h"
#include "explain/hooks.h"
#include "verdict/threshold.h"

enum { MICROSECONDS = 1000000 };

/* A first message that takes more than this is not waited for. */
enum { MAX_FIRST_BYTES = 64 * 1024, MAX_FIRST_DATAGRAMS = 8 };

/* Where the rule's next match goes: after its earlier ones. */
static struct alert *place_of(const struct detector *detector, const struct rule *rule)
{
	unsigned low = 0, high = detector->alert_count;
	while (low < high) {
		unsigned middle = (low + high) / 2;
		if (detector->alerts[middle].rule <= rule)
			low = middle + 1;
		else
			high = middle;
	}
	return &detector->alerts[low];
}

bool alerts_have(const struct detector *detector, const struct rule *rule)
{
	for (const struct alert *alert = place_of(detector, rule);
	     alert > detector->alerts && (--alert)->rule == rule;)
		if (alert->direction == detector->match.direction)
			return true;
	return false;
}

void alerts_add(struct detector *detector, const struct rule *rule, bool holds_for_flow)
{
	if (UNLIKELY(detector->explanation))
		explain_match(detector, rule);
	if (rule->flags & RULE_NO_ALERT && rule->action == ACTION_ALERT &&
	    !(rule->flags & (RULE_BYPASS | RULE_RATE_FILTERED)))
		return;
	enum direction direction = detector->match.direction;
	const struct flow *real = detector->real_flow;
	if (UNLIKELY(real))
		direction = real->port[TO_SERVER] != detector->source_port ||
			    real->address[TO_SERVER] != detector->match.source;
	struct alert *alert = place_of(detector, rule);
	for (struct alert *like = alert;
	     like > detector->alerts && (--like)->rule == rule && !like->description;) {
		if (like->direction == direction && like->holds_for_flow == holds_for_flow) {
			like->matches++;
			return;
		}
	}
	memmove(alert + 1, alert, (size_t)(detector->alerts + detector->alert_count - alert) * sizeof *alert);
	*alert = (struct alert){ rule, .matches = 1, .direction = direction,
				 .holds_for_flow = holds_for_flow };
	detector->alert_count++;
	const size_t scratch_used = detector->scratch_used;
	alert->description = descriptions_add(detector->descriptions, &detector->parse, detector->message,
					      detector->match.direction);
	detector->scratch_used = scratch_used;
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
	};
	if (alert->description)
		event.transaction = *alert->description;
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
	     &(struct alert){ &detector->rules[state->tag_rule], .direction = detector->match.direction },
	     false);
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

/* The next datagram on these ports may well be another program's, and is inspected as this one was. */
static bool stands_alone(const struct detector *detector, const struct rule *rule)
{
	const struct flow *flow = detector->match.flow;
	return detector->is_inline && flow && flow->ip_proto == IPPROTO_UDP && rule->flags & RULE_FIELDS &&
	       flow->service && !protocols[flow->service]->joins_datagrams;
}

void alert_block(struct detector *detector, const struct alert *alert, enum action action)
{
	struct packet *packet = detector->match.packet;
	/* A passive Suricata stops inspecting a flow that it would block; a passive Snort goes on. */
	bool ends_flow = detector->is_inline || alert->rule->dialect == DIALECT_SURICATA;
	if (alert->holds_for_flow && ends_flow && detector->match.flow &&
	    !stands_alone(detector, alert->rule))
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
	uint32_t logged = (uint32_t)min_u64(alert->events, MAX_ALERTS - detector->alerts_logged);
	detector->alerts_logged += logged;
	counter_add(detector->counters, COUNTER_detect_alert, logged);
	counter_add(detector->counters, COUNTER_detect_alert_overflow, alert->events - logged);
	while (logged--)
		emit(detector, EVENT_ALERT, alert, alert->ruling & RULING_DROP);
	if (!detector->match.flow)
		return;
	detector->match.flow->flags |= FLOW_ALERTED;
	if (alert->rule->tag_packets || alert->rule->tag_seconds)
		start_tag(detector, alert->rule);
}

/* A rule that drops a whole protocol must wait for the pass rules that read the client's first message. */
static bool waits_for_pass_rules(const struct detector *detector, const struct rule *rule)
{
	const struct flow *flow = detector->match.flow;
	if (!detector->is_inline || !flow || !flow->service || flow->had_first_message ||
	    !detector->ruleset->plans[flow->service].passing || rule->action == ACTION_PASS ||
	    rule->action == ACTION_ALERT ||
	    rule->flags & (RULE_PAYLOAD | RULE_FIELDS | RULE_PACKET | RULE_ADDRESSES_ONLY))
		return false;
	if (flow->ip_proto != IPPROTO_TCP)
		return protocols[flow->service]->joins_datagrams &&
		       flow->packets[TO_SERVER] <= MAX_FIRST_DATAGRAMS;
	return flow->last_speaker == 1 + TO_SERVER && flow->turn_len[TO_SERVER] <= MAX_FIRST_BYTES &&
	       !flow->stream.side[TO_CLIENT].window.end;
}

/* A pass rule that names one direction and tests nothing in it does not speak for the other. */
static bool passes_flow(const struct alert *alert)
{
	const struct rule *rule = alert->rule;
	return alert->holds_for_flow && (rule->directions == ON_BOTH ||
					 rule->flags & (RULE_PAYLOAD | RULE_FIELDS | RULE_SERVICE_ONLY));
}

static unsigned judge_match(struct detector *detector, const struct alert *alert)
{
	const struct rule *rule = alert->rule;
	enum action action = rule->action;
	enum threshold_result result = match_threshold(rule, &detector->match, &action);
	if (UNLIKELY(detector->explanation))
		explain_ruling(detector, rule, result, action);
	if (result != THRESHOLD_FIRE)
		COUNT(detector->counters, detect_suppressed);
	if (result == THRESHOLD_BELOW)
		return 0;
	unsigned ruling = rule->flags & RULE_BYPASS || (action == ACTION_PASS && passes_flow(alert))
				  ? RULING_PASS_FLOW
				  : 0;
	if (action == ACTION_PASS)
		return ruling | RULING_PASS |
		       ((rule->flags & (RULE_LOGS_PASS | RULE_NO_ALERT)) == RULE_LOGS_PASS &&
					rule->action == ACTION_PASS && result == THRESHOLD_FIRE
				? RULING_LOG
				: 0);
	if (action != ACTION_ALERT) {
		alert_block(detector, alert, action);
		ruling |= RULING_DROP;
	}
	if (rule->flags & RULE_NO_ALERT)
		return ruling;
	return ruling | RULING_MATCH | (result == THRESHOLD_FIRE ? RULING_LOG : 0);
}

unsigned alert_judge(struct detector *detector, struct alert *alert, bool is_passed)
{
	struct flow *flow = detector->match.flow;
	if (is_passed) {
		counter_add(detector->counters, COUNTER_detect_suppressed, alert->matches);
		return 0;
	}
	if (waits_for_pass_rules(detector, alert->rule)) {
		if (alert->rule->flags & RULE_SERVICE_ONLY)
			flow->service_judged = 0;
		return 0;
	}
	if (flow)
		detector_face(detector, alert->direction);
	unsigned rulings = 0;
	for (uint32_t i = 0; i < alert->matches && !(rulings & RULING_PASS); i++) {
		unsigned ruling = judge_match(detector, alert);
		alert->events += !!(ruling & RULING_LOG);
		rulings |= ruling;
	}
	return rulings;
}

void alerts_clear(struct detector *detector)
{
	detector->alert_count = detector->alerts_logged = 0;
	descriptions_clear(detector->descriptions);
}

static void settle_all(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	const struct detect_flow *state = flow ? flow->detect : NULL;
	unsigned silent =
		state && (state->unacknowledged[TO_SERVER] || state->unacknowledged[TO_CLIENT]) ? ON_ACK : 0;
	for (unsigned i = 0; i < detector->alert_count; i++) {
		struct alert *alert = &detector->alerts[i];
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
	alerts_clear(detector);
	profile_enter(detector->profile, stage);
}
