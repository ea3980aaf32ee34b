/* Decides a message's candidates and watches, as far as its fields and bodies so far allow. */
#include "detect/detector.h"
#include "explain/hooks.h"
#include "verdict/limit.h"

struct message_state *message_state_of(struct detector *detector, struct message *message)
{
	if (message->state)
		return message->state;
	message->state = arena_alloc(detector->arena, sizeof *message->state);
	if (message->state)
		memset(message->state, 0, offsetof(struct message_state, bodies[1]));
	else
		limit_meet(detector, LIMIT_memory, COVERS_PAYLOAD);
	return message->state;
}

/* The open body that a buffer reads, if it is one. */
static struct body *body_of(const struct detector *detector, const struct buffer *buffer)
{
	return fields_body(detector, plan_of(detector)->field_of[buffer->id]);
}

static struct reach *reach_of(struct detector *detector, const struct body *body)
{
	return &detector->body_reach[body - detector->message->state->bodies];
}

static bool has_whole_literal(struct detector *detector, const struct literal *literal)
{
	struct view view;
	for (unsigned index = 0; fields_view(&detector->match, literal->buffer, index, &view); index++)
		if (view_has(&view, literal))
			return true;
	return false;
}

/* Whether the fields that are already final hold the rule's literals. */
static bool final_fields_fit(struct detector *detector, const struct rule *rule)
{
	for (size_t i = 0; i < rule->literal_count && !detector->ruleset->unfiltered; i++) {
		int field = (int)plan_of(detector)->field_of[rule->literals[i].buffer->id];
		if (field >= 0 && detector->message->ready & ~plan_of(detector)->bodies & BIT(field) &&
		    !has_whole_literal(detector, &rule->literals[i]))
			return false;
	}
	return true;
}

/* What a rule reads of the message, and whether all of it has begun to arrive. */
struct needs {
	const struct body *body;
	unsigned bodies;
	bool unmet;
};

static struct needs needs_of(const struct detector *detector, const struct rule *rule)
{
	struct needs needs = { 0 };
	for (size_t i = 0; i < rule->buffer_count; i++) {
		int field = (int)plan_of(detector)->field_of[rule->buffers[i]->id];
		if (field < 0)
			continue;
		if (plan_of(detector)->bodies & BIT(field)) {
			needs.bodies++;
			needs.body = fields_body(detector, field);
			needs.unmet |= !needs.body;
		} else {
			needs.unmet |= !(detector->message->ready & BIT(field));
		}
	}
	return needs;
}

static bool body_has_fresh(struct detector *detector, const struct literal *literal)
{
	const struct body *body = body_of(detector, literal->buffer);
	return body && (literal->buffer->transforms || reach_has_fresh(reach_of(detector, body), literal));
}

static uint32_t flowvar_changes(const struct detector *detector)
{
	return detector->match.flow->detect ? detector->match.flow->detect->flowvar_changes : 0;
}

static bool wakes(struct detector *detector, const struct watch *watch, const struct rule *rule)
{
	/* In Suricata a flowbit does not reach back to a rule earlier in the order. */
	if (watch->wait == WAIT_STATE && rule->dialect == DIALECT_SURICATA && !watch->body)
		return flowvar_changes(detector) != detector->message->state->flowvar_changes;
	if (watch->wait == WAIT_LITERAL)
		return body_has_fresh(detector, &rule->literals[watch->literal]);
	if (watch->wait != WAIT_ANY_LITERAL || watch->triggered)
		return watch->wait != WAIT_NEVER;
	for (size_t i = 0; i < rule->literal_count; i++)
		if (!literal_is_quiet(detector->ruleset, watch->rule, i) &&
		    body_has_fresh(detector, &rule->literals[i]))
			return true;
	return false;
}

/*
 * WAIT_NOTHING if the bodies and the raw stream hold the rule's literals, else what to wait for. `early`
 * picks those that must lie near the start of a body, which cost little to look for, however long it is.
 */
static enum wait missing_literal(struct detector *detector, struct watch *watch, const struct rule *rule,
				 bool early)
{
	for (size_t i = 0; i < rule->literal_count && !detector->ruleset->unfiltered; i++) {
		const struct literal *literal = &rule->literals[i];
		const struct body *body = body_of(detector, literal->buffer);
		struct view view;
		if (literal->buffer->transforms || early != (body && literal->last != LITERAL_ANYWHERE))
			continue;
		if (literal->buffer->source == SOURCE_PAYLOAD && !view_has(&detector->payload, literal))
			return WAIT_BYTES;
		if (early)
			view = reach_early(reach_of(detector, body), literal);
		else if (!body || !fields_view(&detector->match, literal->buffer, 0, &view))
			continue;
		if (view_has(&view, literal))
			continue;
		watch->literal = (uint16_t)i;
		return view_is_past(&view, literal) ? WAIT_NEVER : WAIT_LITERAL;
	}
	return WAIT_NOTHING;
}

static enum wait judge(struct detector *detector, struct watch *watch, const struct rule *rule, uint64_t end)
{
	if (rule_lacks_bit(detector, rule))
		return WAIT_STATE;
	if (rule->flags & RULE_PAYLOAD) {
		detector->payload = raw_view(detector, rule);
		raw_await(detector);
	}
	enum wait wait = missing_literal(detector, watch, rule, true);
	if (!wait)
		wait = missing_literal(detector, watch, rule, false);
	if (wait)
		return wait;
	watch->floor = end;
	switch (rule_try(detector, rule, true)) {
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
static bool can_wait(const struct detector *detector, const struct watch *watch, const struct rule *rule,
		     const struct body *body)
{
	return !rule_is_verdict(detector, rule) && !(rule->flags & (RULE_WRITES_STATE | RULE_PAYLOAD)) &&
	       !body->complete && body->window.end - watch->floor < min_u64(watch->floor, BODY_SLACK);
}

static bool step_with_body(struct detector *detector, struct watch *watch, const struct rule *rule,
			   const struct body *body)
{
	/* A trigger in the body slides out of the window; one in another field holds for the whole message.
	 */
	uint64_t end = body->window.end;
	if (watch->triggered && body->fresh)
		watch->expiry = end + rule_window(rule, detector->settings->body_window);
	bool expires = watch->expiry && end >= watch->expiry;
	detector->body_end = expires ? VIEW_PAUSED : VIEW_OPEN;
	if (wakes(detector, watch, rule))
		watch->wait = !expires && can_wait(detector, watch, rule, body)
				      ? WAIT_BYTES
				      : judge(detector, watch, rule, end);
	if (!body->complete)
		return !expires || watch->wait == WAIT_NEVER;
	/* The next file of the message starts afresh, unless this one had the trigger. */
	watch->wait = WAIT_FIELDS;
	watch->floor = 0;
	return !watch->expiry;
}

static NEVER_INLINE bool step_afresh(struct detector *detector, struct watch *watch, const struct rule *rule)
{
	struct needs needs = needs_of(detector, rule);
	if (watch->wait <= WAIT_FIELDS && !final_fields_fit(detector, rule)) {
		/* Remembering the failure is cheaper than finding it again in each segment. */
		if (!needs.body)
			return false;
		watch->wait = WAIT_NEVER;
	}
	if (needs.unmet) {
		watch->wait = WAIT_FIELDS;
		return true;
	}
	if (needs.body) {
		watch->body = needs.bodies == 1 ? 1 + (needs.body - detector->message->state->bodies) : 0;
		return step_with_body(detector, watch, rule, needs.body);
	}
	if (wakes(detector, watch, rule))
		watch->wait = judge(detector, watch, rule, 0);
	/* One that raw bytes trigger would come back with each field, so it must remember that it has fired.
	 */
	return watch->wait == WAIT_STATE || watch->wait == WAIT_BYTES || rule->flags & RULE_PAYLOAD;
}

static const struct body *open_body_of(const struct message_state *state, const struct watch *watch)
{
	const struct body *body = watch->body ? &state->bodies[watch->body - 1] : NULL;
	return body && body->open && watch->wait > WAIT_FIELDS ? body : NULL;
}

/*
 * Whether a watch that is not triggered needs no step. Most need none, for most segments. One whose literal
 * has come is marked as waiting for nothing in particular, so that its step does not search again.
 */
static bool sleeps(struct detector *detector, struct watch *watch, const struct body *body)
{
	if (body->complete || (watch->expiry && body->window.end >= watch->expiry) ||
	    detector->ruleset->unfiltered)
		return false;
	const struct rule *rule = &detector->rules[watch->rule];
	if (watch->wait == WAIT_STATE)
		return rule_lacks_bit(detector, rule);
	if (!wakes(detector, watch, rule))
		return true;
	watch->wait = WAIT_BYTES;
	return can_wait(detector, watch, rule, body);
}

static bool step(struct detector *detector, struct watch *watch, const struct rule *rule)
{
	const struct body *body = open_body_of(detector->message->state, watch);
	if (!body)
		return step_afresh(detector, watch, rule);
	return (!watch->triggered && sleeps(detector, watch, body)) ||
	       step_with_body(detector, watch, rule, body);
}

/* How many of the first watches need no step. A candidate might set a flowbit that wakes one. */
static uint32_t count_sleepers(struct detector *detector, const struct message_state *state)
{
	struct watches *list = state->watches;
	if (detector->candidate_count || list->generation != detector->ruleset->generation ||
	    detector->profile)
		return 0;
	uint32_t count = 0;
	for (; count < list->count; count++) {
		struct watch *watch = &list->items[count];
		bool searches = watch->wait == WAIT_LITERAL || watch->wait == WAIT_ANY_LITERAL;
		const struct body *body = open_body_of(state, watch);
		if (!body ||
		    (watch->wait == WAIT_STATE && rule_is_verdict(detector, &detector->rules[watch->rule])) ||
		    (searches && !effort_allows(detector, EFFORT_LARGE)) || !sleeps(detector, watch, body))
			break;
	}
	return count;
}

static NEVER_INLINE void run_watches(struct detector *detector, struct message *message)
{
	struct message_state *state = message->state;
	struct watches *list = state ? state->watches : NULL;
	for (unsigned i = 0; state && i < state->body_count; i++)
		reach_init(&detector->body_reach[i], &state->bodies[i].window,
			   (struct span){ detector->fresh_body, state->bodies[i].fresh },
			   plan_of(detector)->body_window + BODY_SLACK);
	uint32_t sleepers = list ? count_sleepers(detector, state) : 0;
	if (!sleepers || sleepers < list->count) {
		uint32_t kept = watches_step_after(detector, list, sleepers, step);
		if (!(kept || state) || !message_state_of(detector, message))
			return;
		watches_keep(detector, &message->state->watches, kept);
	}
	message->state->flowvar_changes = flowvar_changes(detector);
}

ALWAYS_INLINE void message_run_watches(struct detector *detector, struct message *message)
{
	if (UNLIKELY(detector->explanation))
		explain_message(detector);
	if (detector->candidate_count || (message->state && message->state->watches))
		run_watches(detector, message);
}
