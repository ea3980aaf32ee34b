#include "verdict/action.h"

#include "verdict/alerts.h"
#include "verdict/event_log.h"
#include "verdict/exemptions.h"
#include "verdict/limit.h"
#include "verdict/threshold.h"

/* A first message that takes more than this is not waited for. */
enum { MAX_FIRST_BYTES = 64 * 1024, MAX_FIRST_DATAGRAMS = 8 };

/*
 * A passive Suricata inspects a TCP packet in two phases: the packet at once, and its stream bytes when they
 * are acknowledged. A pass silences only the rules of its own phase, and a verdict on stream bytes is too
 * late for their ACK.
 */
enum { ON_PACKET = 1, ON_ACK = 2 };

static bool has_phases(const struct verdict *verdict, const struct rule *rule)
{
	const struct match *match = verdict->match;
	return !verdict->is_inline && !verdict->graph && rule->dialect == DIALECT_SURICATA && match->flow &&
	       match->ip_proto == IPPROTO_TCP &&
	       (!match->packet || (match->packet->tcp_flags & TCP_ACK && !match->is_stray));
}

static unsigned phases_of(const struct verdict *verdict, const struct rule *rule)
{
	if (!has_phases(verdict, rule))
		return ON_PACKET | ON_ACK;
	if (rule->flags & RULE_FIELDS)
		return ON_ACK;
	if (rule->flags & RULE_PACKET || !(rule->flags & RULE_PAYLOAD))
		return ON_PACKET;
	return rule->flags & RULE_ANCHORED ? ON_PACKET | ON_ACK : ON_ACK;
}

/* A rule that says nothing of one packet would match again in the second phase. */
static unsigned phases_silenced(const struct verdict *verdict, const struct alert *alert)
{
	unsigned phases = phases_of(verdict, alert->rule);
	if (alert->decision & DECISION_PASS)
		return phases | (alert->rule->flags & RULE_PACKET ? 0 : ON_ACK);
	return alert->decision & DECISION_DROP && alert->holds_for_flow && phases == ON_PACKET ? ON_ACK : 0;
}

static void decide_flow(struct verdict *verdict, const struct alert *alert, enum flow_flag flag)
{
	bool waits = has_phases(verdict, alert->rule) && phases_of(verdict, alert->rule) & ON_ACK;
	struct flow_storage *storage = waits ? limit_storage(verdict) : NULL;
	if (storage)
		storage->on_ack[alert->direction] |= flag;
	else
		verdict->match->flow->flags |= flag;
}

/* The next datagram on these ports may well be another program's, and is inspected as this one was. */
static bool stands_alone(const struct verdict *verdict, const struct rule *rule)
{
	const struct flow *flow = verdict->match->flow;
	return verdict->is_inline && flow->ip_proto == IPPROTO_UDP && rule->flags & RULE_FIELDS &&
	       flow->service && !protocols[flow->service]->joins_datagrams;
}

void action_block(struct verdict *verdict, const struct alert *alert, enum action action)
{
	const struct rule *rule = alert->rule;
	struct packet *packet = verdict->match->packet;
	/* A passive Suricata stops inspecting a flow that it would block; a passive Snort goes on. */
	bool ends_flow = verdict->is_inline || rule->dialect == DIALECT_SURICATA;
	if (alert->holds_for_flow && ends_flow && verdict->match->flow && !stands_alone(verdict, rule)) {
		decide_flow(verdict, alert, FLOW_BLOCKED);
		struct flow_storage *storage = flow_storage_get(verdict->match->flow, verdict->arena);
		if (storage && !storage->blocker_sid)
			storage->blocker_sid = rule->sid;
	}
	if (!packet)
		return;
	if (packet->drop != DROP_rule) {
		verdict->blocker = rule;
		verdict->has_new_blocker = true;
		verdict->blocked = alert->description ? *alert->description : (struct transaction){ 0 };
	}
	if (packet->drop != DROP_policy)
		packet->drop = DROP_rule;
	if (action == ACTION_REJECT && rule->flags & RULE_REJECT_RECEIVER)
		packet->flags |= PACKET_REJECT_PEER;
	if (action == ACTION_REJECT &&
	    (rule->flags & RULE_REJECT_SENDER || !(rule->flags & RULE_REJECT_RECEIVER)))
		packet->flags |= PACKET_REJECT;
}

/* A rule that drops a whole protocol must wait for the pass rules that read the client's first message. */
static bool waits_for_pass_rules(const struct verdict *verdict, const struct rule *rule)
{
	const struct flow *flow = verdict->match->flow;
	if (!verdict->is_inline || !flow || !flow->service || flow->had_first_message ||
	    !verdict->ruleset->services[flow->service].passing || rule->action == ACTION_PASS ||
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

static unsigned decide_match(struct verdict *verdict, const struct alert *alert)
{
	const struct rule *rule = alert->rule;
	enum action action = rule->action;
	enum threshold_result result = match_threshold(rule, verdict->match, &action);
	TRACE(verdict->tracer, TRACE_THRESHOLD, rule, result, action);
	if (result != THRESHOLD_FIRE)
		COUNT(verdict->counters, detect_suppressed);
	if (result == THRESHOLD_BELOW)
		return 0;
	const unsigned log = result == THRESHOLD_FIRE && !(rule->flags & RULE_NO_ALERT) ? DECISION_LOG : 0;
	unsigned decision = rule->flags & RULE_BYPASS || (action == ACTION_PASS && passes_flow(alert))
				    ? DECISION_PASS_FLOW
				    : 0;
	if (action == ACTION_PASS)
		return decision | DECISION_PASS |
		       (rule->flags & RULE_LOGS_PASS && rule->action == ACTION_PASS ? log : 0);
	if (UNLIKELY(verdict->exemptions) &&
	    exemptions_cover(verdict->exemptions, verdict->match->packet, rule->sid)) {
		counter_add(verdict->counters, COUNTER_detect_exempted, action != ACTION_ALERT);
		return decision | log;
	}
	if (action != ACTION_ALERT) {
		action_block(verdict, alert, action);
		decision |= DECISION_DROP;
	}
	return rule->flags & RULE_NO_ALERT ? decision : decision | DECISION_MATCH | log;
}

unsigned action_decide(struct verdict *verdict, struct alert *alert, bool is_passed)
{
	struct flow *flow = verdict->match->flow;
	if (is_passed) {
		counter_add(verdict->counters, COUNTER_detect_suppressed, alert->matches);
		return 0;
	}
	if (waits_for_pass_rules(verdict, alert->rule)) {
		if (alert->rule->flags & RULE_SERVICE_ONLY)
			flow->service_checked = 0;
		return 0;
	}
	if (flow)
		match_set_direction(verdict->match, alert->direction);
	unsigned decisions = 0;
	for (uint32_t i = 0; i < alert->matches && !(decisions & DECISION_PASS); i++) {
		unsigned decision = decide_match(verdict, alert);
		alert->events += !!(decision & DECISION_LOG);
		decisions |= decision;
	}
	return decisions;
}

void actions_decide(struct verdict *verdict)
{
	const struct flow *flow = verdict->match->flow;
	const struct flow_storage *storage = flow ? flow->storage : NULL;
	const bool is_passed = flow && flow->flags & FLOW_PASSED;
	unsigned silent = storage && (storage->on_ack[TO_SERVER] || storage->on_ack[TO_CLIENT]) ? ON_ACK : 0;
	for (struct alert *alert = verdict->alerts; alert < verdict->alerts + verdict->alert_count; alert++) {
		alert->decision = action_decide(verdict, alert,
						is_passed || !(phases_of(verdict, alert->rule) & ~silent));
		if (flow && alert->decision & DECISION_PASS_FLOW && !(flow->flags & FLOW_BLOCKED))
			decide_flow(verdict, alert, FLOW_PASSED);
		if (flow && alert->decision & DECISION_PASS_FLOW && alert->rule->flags & RULE_BYPASS)
			event_log_note_bypass(verdict->events, flow);
		silent |= phases_silenced(verdict, alert);
	}
}

void actions_apply(struct verdict *verdict)
{
	actions_decide(verdict);
	/* Only now, so that each alert can show the packet's verdict. */
	for (struct alert *alert = verdict->alerts; alert < verdict->alerts + verdict->alert_count; alert++)
		if (alert->decision & DECISION_LOG)
			alert_raise(verdict, alert);
	alerts_clear(verdict);
}
