#include "detect/message.h"

#include "detect/body.h"
#include "detect/buffers.h"
#include "detect/message_rules.h"
#include "prefilter/candidates.h"

/* A parser may speak of a message in either direction, whichever it is reading. */
static ALWAYS_INLINE void enter(struct detect *detect, struct message *message)
{
	trace_stage(detect->tracer, STAGE_filter);
	buffers_reset(detect, message);
	match_keep_direction(detect->match, message->direction);
}

static ALWAYS_INLINE void leave(struct detect *detect)
{
	detect->message = NULL;
	trace_stage(detect->tracer, STAGE_protocol);
}

static ALWAYS_INLINE void collect_field(struct detect *detect, const struct field_filter *each,
					unsigned field, bool is_list)
{
	const struct filter *filter = &each->filter;
	struct span bytes;
	for (unsigned index = 0; buffers_field(detect, each->buffer, field, index, &bytes); index++) {
		candidates_from_scan(detect->prefilter, filter, bytes);
		candidates_from_anchors(detect->prefilter, filter, bytes);
		if (!index)
			candidates_from_prechecks(detect->prefilter, &filter->always);
		if (!is_list || !(filter->floating || filter->anchored))
			break;
	}
}

ALWAYS_INLINE void detect_fields(struct detect *detect, struct message *message, uint64_t fields)
{
	enter(detect, message);
	const struct service_rules *rules = message_rules_of(detect);
	message->ready |= fields;
	if (UNLIKELY(rules->passing) && message->direction == TO_SERVER &&
	    !(rules->passing & ~message->ready))
		detect->match->flow->had_first_message = true;
	fields &= detect_has_time(detect, WORK_SMALL) ? rules->filtered[message->direction] & ~rules->bodies
						      : 0;
	for (; fields; fields &= fields - 1) {
		unsigned field = __builtin_ctzll(fields);
		struct field_filters filters = service_filters(rules, message->direction, field);
		for (const struct field_filter *each = filters.first; each != filters.end; each++)
			collect_field(detect, each, field, rules->lists & BIT(field));
	}
	candidates_from_stream(detect);
	message_rules_run(detect);
	leave(detect);
}

ALWAYS_INLINE void detect_body(struct detect *detect, struct message *message, unsigned field,
			       struct span bytes)
{
	enter(detect, message);
	struct body *body = body_open(detect, field);
	if (body && detect_has_time(detect, WORK_SMALL)) {
		body_extend(detect, body, bytes);
		message_rules_run(detect);
		body->fresh = 0;
	} else {
		detect->parse->deferrable.len = 0;
		if (body)
			window_clear(detect->store, &body->window, bytes.len);
	}
	leave(detect);
}

void detect_body_end(struct detect *detect, struct message *message, unsigned field)
{
	if (!message->state || !message->state->body_count)
		return;
	enter(detect, message);
	struct body *body = buffers_body(detect, (int)field);
	if (body) {
		body_complete(detect, body);
		message_rules_run(detect);
		body_close(detect, body);
	}
	leave(detect);
}

void detect_message_end(struct detect *detect, struct message *message)
{
	struct message_state *state = message->state;
	if (message->direction == TO_SERVER && detect->match->ip_proto == IPPROTO_TCP && !message->is_bare)
		detect->match->flow->had_first_message = true;
	if (!state)
		return;
	enter(detect, message);
	for (struct body *body = state->bodies; body < state->bodies + state->body_count; body++)
		if (body->open)
			body_complete(detect, body);
	message_rules_run(detect);
	for (unsigned i = 0; i < state->body_count; i++)
		body_close(detect, &state->bodies[i]);
	arena_free(detect->arena, state->pending);
	arena_free(detect->arena, state);
	message->state = NULL;
	leave(detect);
}
