#include "detect/message_rules.h"

#include "detect/buffers.h"
#include "detect/evaluate.h"
#include "detect/pending.h"
#include "detect/stream.h"
#include "protocol/file.h"

struct message_state *message_state_get(struct detect *detect)
{
	struct message *message = detect->message;
	if (message->state)
		return message->state;
	message->state = arena_alloc(detect->arena, sizeof *message->state);
	if (message->state)
		memset(message->state, 0, offsetof(struct message_state, bodies[1]));
	else
		detect_meet_limit(detect, LIMIT_memory);
	return message->state;
}

/* The open body that a buffer reads, if it is one. */
static struct body *body_of(const struct detect *detect, const struct buffer *buffer)
{
	return buffers_body(detect, message_rules_of(detect)->field_of[buffer->id]);
}

static struct lookback *lookback_of(struct detect *detect, const struct body *body)
{
	return &detect->bodies[body - detect->message->state->bodies];
}

static bool has_whole_literal(struct detect *detect, const struct literal *literal)
{
	struct view view;
	for (unsigned index = 0; buffers_view(detect->match, literal->buffer, index, &view); index++)
		if (view_has(&view, literal))
			return true;
	return false;
}

/* Whether the fields that are already final hold the rule's literals. */
static bool final_fields_fit(struct detect *detect, const struct rule *rule)
{
	for (size_t i = 0; i < rule->literal_count && !detect->ruleset->unfiltered; i++) {
		int field = (int)message_rules_of(detect)->field_of[rule->literals[i].buffer->id];
		if (field >= 0 && detect->message->ready & ~message_rules_of(detect)->bodies & BIT(field) &&
		    !has_whole_literal(detect, &rule->literals[i]))
			return false;
	}
	return true;
}

/* What a rule reads of the message, and whether all of it has begun to arrive. */
struct reads {
	const struct body *body;
	unsigned bodies;
	bool unmet;
};

static struct reads reads_of(const struct detect *detect, const struct rule *rule)
{
	struct reads reads = { 0 };
	for (size_t i = 0; i < rule->buffer_count; i++) {
		int field = (int)message_rules_of(detect)->field_of[rule->buffers[i]->id];
		if (field < 0)
			continue;
		if (message_rules_of(detect)->bodies & BIT(field)) {
			reads.bodies++;
			reads.body = buffers_body(detect, field);
			reads.unmet |= !reads.body;
		} else {
			reads.unmet |= !(detect->message->ready & BIT(field));
		}
	}
	return reads;
}

static bool body_has_fresh(struct detect *detect, const struct literal *literal)
{
	const struct body *body = body_of(detect, literal->buffer);
	return body &&
	       (literal->buffer->transforms || lookback_has_fresh(lookback_of(detect, body), literal));
}

static uint32_t flowvar_changes(const struct flowbit_history *history)
{
	return history ? history->count : 0;
}

static bool wakes(struct detect *detect, const struct pending *pending, const struct rule *rule)
{
	/* In Suricata a flowbit does not reach back to a rule earlier in the order. */
	if (pending->wait == WAIT_STATE && rule->dialect == DIALECT_SURICATA && !pending->body)
		return flowvar_changes(detect_history(detect)) !=
		       detect->message->state->flowvar_changes[!!detect->candidate_history];
	if (pending->wait == WAIT_LITERAL)
		return body_has_fresh(detect, &rule->literals[pending->literal]);
	if (pending->wait != WAIT_ANY_LITERAL || pending->is_candidate)
		return pending->wait != WAIT_NEVER;
	for (size_t i = 0; i < rule->literal_count; i++)
		if (!literal_is_quiet(detect->ruleset, pending->rule, i) &&
		    body_has_fresh(detect, &rule->literals[i]))
			return true;
	return false;
}

/*
 * WAIT_NOTHING if the bodies and the raw stream hold the rule's literals, else what to wait for. `early`
 * picks those that must lie near the start of a body, which cost little to look for, however long it is.
 */
static enum wait missing_literal(struct detect *detect, struct pending *pending, const struct rule *rule,
				 bool early)
{
	for (size_t i = 0; i < rule->literal_count && !detect->ruleset->unfiltered; i++) {
		const struct literal *literal = &rule->literals[i];
		const struct body *body = body_of(detect, literal->buffer);
		struct view view;
		if (literal->buffer->transforms || early != (body && literal->last != LITERAL_ANYWHERE))
			continue;
		if (literal->buffer->source == SOURCE_PAYLOAD && !view_has(&detect->payload, literal))
			return WAIT_BYTES;
		if (early)
			view = lookback_early(lookback_of(detect, body), literal);
		else if (!body || !buffers_view(detect->match, literal->buffer, 0, &view))
			continue;
		if (view_has(&view, literal))
			continue;
		pending->literal = (uint16_t)i;
		return view_is_past(&view, literal) ? WAIT_NEVER : WAIT_LITERAL;
	}
	return WAIT_NOTHING;
}

static enum wait evaluate(struct detect *detect, struct pending *pending, const struct rule *rule,
			  uint64_t end)
{
	if (rule_lacks_flowbit(detect, rule))
		return WAIT_STATE;
	if (rule->flags & RULE_PAYLOAD) {
		detect->payload = stream_view(detect, rule);
		stream_await(detect);
	}
	enum wait wait = missing_literal(detect, pending, rule, true);
	if (!wait)
		wait = missing_literal(detect, pending, rule, false);
	if (wait)
		return wait;
	pending->floor = end;
	switch (rule_evaluate(detect, rule, true)) {
	case OUTCOME_NO:
		return rule->flags & RULE_PAYLOAD ? WAIT_BYTES : WAIT_ANY_LITERAL;
	case OUTCOME_MORE:
		return WAIT_BYTES;
	case OUTCOME_STATE:
		return WAIT_STATE;
	default:
		return WAIT_NEVER;
	}
}

/*
 * A rule that only alerts is tried again once its body has doubled or grown by BODY_SLACK, so that a stubborn
 * near miss costs linear time. A verdict or a flowbit cannot wait.
 */
static bool can_wait(const struct detect *detect, const struct pending *pending, const struct rule *rule,
		     const struct body *body)
{
	return !rule_is_decisive(detect, rule) && !(rule->flags & (RULE_WRITES_STATE | RULE_PAYLOAD)) &&
	       !body->complete && body->window.end - pending->floor < min_u64(pending->floor, BODY_SLACK);
}

static bool step_with_body(struct detect *detect, struct pending *pending, const struct rule *rule,
			   const struct body *body)
{
	/* A fast pattern in the body slides out of the window; one in another field holds for the whole
	 * message.
	 */
	uint64_t end = body->window.end;
	if (pending->is_candidate && body->fresh)
		pending->expiry = end + rule_window(rule, detect->settings->body_window);
	bool expires = pending->expiry && end >= pending->expiry;
	detect->body_end = expires ? VIEW_PAUSED : VIEW_OPEN;
	if (wakes(detect, pending, rule))
		pending->wait = !expires && can_wait(detect, pending, rule, body)
					? WAIT_BYTES
					: evaluate(detect, pending, rule, end);
	if (!body->complete)
		return !expires || pending->wait == WAIT_NEVER;
	/* The next file of the message starts afresh, unless this one had the fast pattern. */
	pending->wait = WAIT_FIELDS;
	pending->floor = 0;
	return !pending->expiry;
}

/* A rule that is done with one file stays for the next, since its fast pattern may lie elsewhere in the
 * message. */
static bool waits_for_file(const struct detect *detect, struct pending *pending, const struct rule *rule)
{
	const struct file *file = detect->message->file;
	for (size_t i = 0; file && i < rule->buffer_count; i++) {
		const int field = (int)message_rules_of(detect)->field_of[rule->buffers[i]->id];
		if (field >= 0 && field < FILE_FIELDS) {
			*pending = (struct pending){ pending->rule, WAIT_FILE, .floor = file->count };
			return true;
		}
	}
	return false;
}

static NEVER_INLINE bool step_afresh(struct detect *detect, struct pending *pending, const struct rule *rule)
{
	if (pending->wait == WAIT_FILE) {
		if (!pending->is_candidate && pending->floor == detect->message->file->count)
			return true;
		pending->wait = WAIT_FIELDS;
		pending->floor = 0;
	}
	struct reads reads = reads_of(detect, rule);
	if (pending->wait <= WAIT_FIELDS && !final_fields_fit(detect, rule)) {
		/* Remembering the failure is cheaper than finding it again in each segment. */
		if (!reads.body)
			return waits_for_file(detect, pending, rule);
		pending->wait = WAIT_NEVER;
	}
	if (reads.unmet) {
		pending->wait = WAIT_FIELDS;
		return true;
	}
	if (reads.body) {
		pending->body = reads.bodies == 1 ? 1 + (reads.body - detect->message->state->bodies) : 0;
		return step_with_body(detect, pending, rule, reads.body);
	}
	if (wakes(detect, pending, rule))
		pending->wait = evaluate(detect, pending, rule, 0);
	/* One that raw bytes fast pattern would come back with each field, so it must remember that it has
	 * fired.
	 */
	return pending->wait == WAIT_STATE || pending->wait == WAIT_BYTES || rule->flags & RULE_PAYLOAD ||
	       waits_for_file(detect, pending, rule);
}

static const struct body *open_body_of(const struct message_state *state, const struct pending *pending)
{
	const struct body *body = pending->body ? &state->bodies[pending->body - 1] : NULL;
	return body && body->open && pending->wait > WAIT_FIELDS ? body : NULL;
}

/*
 * Whether a pending rule that is no candidate needs no step. Most need none, for most segments. One whose
 * literal has come is marked as waiting for nothing in particular, so that its step does not search again.
 */
static bool sleeps(struct detect *detect, struct pending *pending, const struct body *body)
{
	if (body->complete || (pending->expiry && body->window.end >= pending->expiry) ||
	    detect->ruleset->unfiltered)
		return false;
	const struct rule *rule = &detect->ruleset->rules[pending->rule];
	if (pending->wait == WAIT_STATE)
		return rule_lacks_flowbit(detect, rule);
	if (!wakes(detect, pending, rule))
		return true;
	pending->wait = WAIT_BYTES;
	return can_wait(detect, pending, rule, body);
}

static bool step(struct detect *detect, struct pending *pending, const struct rule *rule)
{
	const struct body *body = open_body_of(detect->message->state, pending);
	if (!body)
		return step_afresh(detect, pending, rule);
	return (!pending->is_candidate && sleeps(detect, pending, body)) ||
	       step_with_body(detect, pending, rule, body);
}

/* How many of the first pending rules need no step. A candidate might set a flowbit that wakes one. */
static uint32_t count_asleep(struct detect *detect, const struct message_state *state)
{
	struct pending_list *list = state->pending;
	if (detect->prefilter->count || list->generation != detect->ruleset->generation || detect->tracer)
		return 0;
	uint32_t count = 0;
	for (; count < list->count; count++) {
		struct pending *pending = &list->items[count];
		const struct rule *rule = &detect->ruleset->rules[pending->rule];
		bool searches = pending->wait == WAIT_LITERAL || pending->wait == WAIT_ANY_LITERAL;
		const struct body *body = open_body_of(state, pending);
		if (!body ||
		    (pending->wait == WAIT_STATE && (rule->only_in || rule_is_decisive(detect, rule))) ||
		    (searches && !detect_has_time(detect, WORK_LARGE)) || !sleeps(detect, pending, body))
			break;
	}
	return count;
}

static NEVER_INLINE void run_rules(struct detect *detect, struct message *message)
{
	struct message_state *state = message->state;
	struct pending_list *list = state ? state->pending : NULL;
	for (unsigned i = 0; state && i < state->body_count; i++)
		lookback_init(&detect->bodies[i], &state->bodies[i].window,
			      (struct span){ detect->fresh_body, state->bodies[i].fresh },
			      message_rules_of(detect)->body_window + BODY_SLACK);
	uint32_t asleep = list ? count_asleep(detect, state) : 0;
	if (!asleep || asleep < list->count) {
		uint32_t kept = pending_step_all(detect, list, asleep, step);
		if (!(kept || state) || !message_state_get(detect))
			return;
		pending_keep(detect, &message->state->pending, kept);
	}
	const struct flow_trial *trial = match_flow_trial(detect->match);
	uint32_t *changes = message->state->flowvar_changes;
	changes[0] = flowvar_changes(detect_history(detect));
	changes[1] = trial && trial->has_flowvars ? trial->history.count : changes[0];
}

ALWAYS_INLINE void message_rules_run(struct detect *detect)
{
	struct message *message = detect->message;
	TRACE(detect->tracer, TRACE_MESSAGE);
	if (detect->prefilter->count || (message->state && message->state->pending))
		run_rules(detect, message);
}
