#include "detect/buffers.h"

#include <sanitizer/asan_interface.h>

enum { SCRATCH_GUARD = 64 };

ALWAYS_INLINE void buffers_reset(struct detect *detect, struct message *message)
{
	detect->message = message;
	detect->epoch++;
	detect->values_used = 0;
	detect->match->big_endian = message && message->big_endian;
}

uint8_t *buffers_scratch(struct detect *detect, size_t len)
{
	if (len > SCRATCH_BYTES - detect->values_used) {
		detect_meet_limit(detect, LIMIT_memory);
		return NULL;
	}
	uint8_t *room = detect->values + detect->values_used;
	detect->values_used += (len + 15) & ~(size_t)15;
	ASAN_UNPOISON_MEMORY_REGION(room, len);
	ASAN_POISON_MEMORY_REGION(
		room + len, min_u64(SCRATCH_GUARD, (size_t)(detect->values + SCRATCH_BYTES - room) - len));
	return room;
}

static inline bool transform(struct detect *detect, const struct buffer *buffer, struct span *bytes)
{
	if (!buffer->transforms)
		return true;
	uint8_t *room = buffers_scratch(detect, transform_room(buffer, bytes->len));
	if (room)
		*bytes = transform_apply(buffer, detect->match->worker, *bytes, room);
	if (room && transform_ran_out(detect->match->worker))
		detect_meet_limit(detect, LIMIT_rule_budget);
	return room;
}

ALWAYS_INLINE struct body *buffers_body(const struct detect *detect, int field)
{
	struct message_state *state = detect->message->state;
	for (unsigned i = 0; state && i < state->body_count; i++)
		if (state->bodies[i].open && state->bodies[i].field == field)
			return &state->bodies[i];
	return NULL;
}

static ALWAYS_INLINE bool fetch(struct detect *detect, const struct buffer *buffer, unsigned field,
				unsigned index, struct span *bytes)
{
	struct message *message = detect->message;
	struct field_request request = { field, index, buffer->parameter };
	enum stage stage = trace_stage(detect->tracer, STAGE_protocol);
	bool present = message->ready & BIT(field) && message->get(detect->parse, message, &request, bytes);
	trace_stage(detect->tracer, stage);
	if (!present && UNLIKELY(buffer->may_be_absent) && !index && message->ready & BIT(field)) {
		*bytes = (struct span){ 0 };
		return true;
	}
	return present;
}

ALWAYS_INLINE bool buffers_field(struct detect *detect, const struct buffer *buffer, unsigned field,
				 unsigned index, struct span *bytes)
{
	if (UNLIKELY(index >= CACHED_INDEXES))
		return fetch(detect, buffer, field, index, bytes) && transform(detect, buffer, bytes);
	struct cached_view *cached =
		&detect->scratch
			 .views[buffer->id + (index ? index * detect->ruleset->list->buffer_count : 0)];
	if (cached->epoch != detect->epoch) {
		cached->epoch = detect->epoch;
		cached->present = fetch(detect, buffer, field, index, &cached->bytes) &&
				  transform(detect, buffer, &cached->bytes);
	}
	/* Word by word, as it may just have been stored: a wider load would wait for those stores. */
	*bytes = (struct span){ HELD(cached->bytes.data), cached->bytes.len };
	return cached->present;
}

static bool body_view(struct detect *detect, const struct buffer *buffer, const struct body *body,
		      struct view *view)
{
	struct lookback *lookback = &detect->bodies[body - detect->message->state->bodies];
	struct cached_view *cached = &detect->scratch.views[buffer->id];
	if (cached->epoch != detect->epoch) {
		cached->epoch = detect->epoch;
		cached->bytes = lookback_bytes(lookback, lookback->from);
		cached->present = transform(detect, buffer, &cached->bytes);
	}
	*view = (struct view){ cached->bytes, lookback->from,
			       body->complete ? VIEW_COMPLETE : detect->body_end };
	return cached->present;
}

static bool field_view(struct detect *detect, const struct buffer *buffer, unsigned index, struct view *view)
{
	const struct service_rules *rules = message_rules_of(detect);
	int field = (int)rules->field_of[buffer->id];
	if (field < 0 || (index && !(rules->lists & BIT(field))))
		return false;
	*view = (struct view){ 0 };
	if (!(rules->bodies & BIT(field)))
		return buffers_field(detect, buffer, (unsigned)field, index, &view->bytes);
	const struct body *body = buffers_body(detect, field);
	return body && body_view(detect, buffer, body, view);
}

bool buffers_view(struct match *match, const struct buffer *buffer, unsigned index, struct view *view)
{
	struct detect *detect = match->user;
	if (buffer->source == SOURCE_FIELD)
		return detect->message && field_view(detect, buffer, index, view);
	*view = detect->payload;
	return !index && transform(detect, buffer, &view->bytes);
}
