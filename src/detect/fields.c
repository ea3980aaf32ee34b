/* Gives match/ the buffers it asks for: fetched from the parser, transformed, and cached for the moment. */
#include <sanitizer/asan_interface.h>

#include "detect/detector.h"
#include "verdict/limit.h"

enum { MAX_PARSER_SCRATCH = 1 << 20, SCRATCH_GUARD = 64 };

ALWAYS_INLINE void fields_reset(struct detector *detector, struct message *message)
{
	detector->message = message;
	detector->epoch++;
	detector->scratch_used = 0;
	detector->match.big_endian = message && message->big_endian;
}

static uint8_t *scratch_take(struct detector *detector, size_t len)
{
	if (len > SCRATCH_BYTES - detector->scratch_used) {
		limit_meet(detector, LIMIT_memory, COVERS_PAYLOAD);
		return NULL;
	}
	uint8_t *room = detector->scratch + detector->scratch_used;
	detector->scratch_used += (len + 15) & ~(size_t)15;
	ASAN_UNPOISON_MEMORY_REGION(room, len);
	ASAN_POISON_MEMORY_REGION(
		room + len, min_u64(SCRATCH_GUARD, (size_t)(detector->scratch + SCRATCH_BYTES - room) - len));
	return room;
}

uint8_t *parse_scratch(struct parse *parse, size_t len)
{
	return scratch_take(CONTAINER_OF(parse, struct detector, parse),
			    len > MAX_PARSER_SCRATCH ? SIZE_MAX : len);
}

static inline bool transform(struct detector *detector, const struct buffer *buffer, struct span *bytes)
{
	if (!buffer->transforms)
		return true;
	uint8_t *room = scratch_take(detector, transform_room(buffer, bytes->len));
	if (room)
		*bytes = transform_apply(buffer, detector->match.worker, *bytes, room);
	if (room && transform_ran_out(detector->match.worker))
		limit_meet(detector, LIMIT_rule_budget, COVERS_PAYLOAD);
	return room;
}

ALWAYS_INLINE struct body *fields_body(const struct detector *detector, int field)
{
	struct message_state *state = detector->message->state;
	for (unsigned i = 0; state && i < state->body_count; i++)
		if (state->bodies[i].open && state->bodies[i].field == field)
			return &state->bodies[i];
	return NULL;
}

static ALWAYS_INLINE bool fetch(struct detector *detector, const struct buffer *buffer, unsigned field,
				unsigned index, struct span *bytes)
{
	struct message *message = detector->message;
	struct field_request request = { field, index, buffer->parameter };
	enum stage stage = profile_enter(detector->profile, STAGE_protocol);
	bool present =
		message->ready & BIT(field) && message->get(&detector->parse, message, &request, bytes);
	profile_enter(detector->profile, stage);
	return present;
}

ALWAYS_INLINE bool fields_whole(struct detector *detector, const struct buffer *buffer, unsigned field,
				unsigned index, struct span *bytes)
{
	if (UNLIKELY(index >= CACHED_INDEXES))
		return fetch(detector, buffer, field, index, bytes) && transform(detector, buffer, bytes);
	struct cached_view *cached =
		&detector->views[buffer->id + (index ? index * detector->ruleset->list->buffer_count : 0)];
	if (cached->epoch != detector->epoch) {
		cached->epoch = detector->epoch;
		cached->present = fetch(detector, buffer, field, index, &cached->bytes) &&
				  transform(detector, buffer, &cached->bytes);
	}
	/* Word by word, as it may just have been stored: a wider load would wait for those stores. */
	*bytes = (struct span){ HELD(cached->bytes.data), cached->bytes.len };
	return cached->present;
}

static bool body_view(struct detector *detector, const struct buffer *buffer, const struct body *body,
		      struct view *view)
{
	struct reach *reach = &detector->body_reach[body - detector->message->state->bodies];
	struct cached_view *cached = &detector->views[buffer->id];
	if (cached->epoch != detector->epoch) {
		cached->epoch = detector->epoch;
		cached->bytes = reach_bytes(reach, reach->from);
		cached->present = transform(detector, buffer, &cached->bytes);
	}
	*view = (struct view){ cached->bytes, reach->from,
			       body->complete ? VIEW_COMPLETE : detector->body_end };
	return cached->present;
}

static bool field_view(struct detector *detector, const struct buffer *buffer, unsigned index,
		       struct view *view)
{
	const struct service_plan *plan = plan_of(detector);
	int field = (int)plan->field_of[buffer->id];
	if (field < 0 || (index && !(plan->lists & BIT(field))))
		return false;
	*view = (struct view){ 0 };
	if (!(plan->bodies & BIT(field)))
		return fields_whole(detector, buffer, (unsigned)field, index, &view->bytes);
	const struct body *body = fields_body(detector, field);
	return body && body_view(detector, buffer, body, view);
}

bool fields_view(struct match *match, const struct buffer *buffer, unsigned index, struct view *view)
{
	struct detector *detector = CONTAINER_OF(match, struct detector, match);
	if (buffer->source == SOURCE_FIELD)
		return detector->message && field_view(detector, buffer, index, view);
	*view = detector->payload;
	return !index && transform(detector, buffer, &view->bytes);
}
