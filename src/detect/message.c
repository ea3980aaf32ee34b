/* Rules on the fields of a message. This is the side of protocol/protocol.h that parsers call. */
#include "detect/detector.h"
#include "verdict/limit.h"

/* After a longer piece of body, tiny ones are too unlikely to be worth preparing for. */
enum { MAX_LULL_AFTER = 64 };

static struct detector *detector_of(const struct parse *parse)
{
	return CONTAINER_OF(parse, struct detector, parse);
}

/* A parser may speak of a message in either direction, whichever it is reading. */
static ALWAYS_INLINE struct detector *enter(struct parse *parse, struct message *message)
{
	struct detector *detector = detector_of(parse);
	profile_enter(detector->profile, STAGE_filter);
	fields_reset(detector, message);
	detector_keep_facing(detector, message->direction);
	return detector;
}

static ALWAYS_INLINE void leave(struct detector *detector)
{
	detector->message = NULL;
	profile_enter(detector->profile, STAGE_protocol);
}

struct field_filters {
	const struct field_filter *first, *end;
};

static ALWAYS_INLINE struct field_filters filters_of(const struct service_plan *plan,
						     enum direction direction, unsigned field)
{
	const uint32_t *first = &plan->first_filter[direction][field];
	const struct field_filter *filters = plan->filters[direction];
	return filters ? (struct field_filters){ filters + first[0], filters + first[1] }
		       : (struct field_filters){ 0 };
}

ALWAYS_INLINE bool parse_wants(const struct parse *parse, uint64_t fields)
{
	const struct detector *detector = detector_of(parse);
	const struct service_plan *plan = &detector->ruleset->plans[parse->service];
	return plan->wanted & fields & (detector->fields_only ? ~plan->bodies : UINT64_MAX);
}

bool parse_sees_both_sides(const struct parse *parse)
{
	const struct flow *flow = detector_of(parse)->match.flow;
	return flow->packets[TO_SERVER] && flow->packets[TO_CLIENT];
}

void message_begin(struct parse *parse, struct message *message, enum direction direction, field_get_fn *get)
{
	*message = (struct message){ .get = get, .service = parse->service, .direction = (uint8_t)direction };
}

static ALWAYS_INLINE void collect_field(struct detector *detector, const struct field_filter *each,
					unsigned field, bool is_list)
{
	const struct filter *filter = &each->filter;
	struct span bytes;
	for (unsigned index = 0; fields_whole(detector, each->buffer, field, index, &bytes); index++) {
		candidates_from_scan(detector, filter, bytes);
		candidates_from_pins(detector, filter, bytes);
		if (!index)
			candidates_from_guards(detector, &filter->always);
		if (!is_list || !(filter->floating || filter->anchored))
			break;
	}
}

/* Of all fields, only bodies have gates. */
static ALWAYS_INLINE void collect_gated(struct detector *detector, struct field_filters filters)
{
	for (struct gating gating = { 0 }; gating_goes_on(detector, &gating);)
		for (const struct field_filter *each = filters.first; each != filters.end; each++)
			candidates_from_gates(detector, &each->filter.gated);
}

void message_fields(struct parse *parse, struct message *message, uint64_t fields)
{
	struct detector *detector = enter(parse, message);
	const struct service_plan *plan = plan_of(detector);
	message->ready |= fields;
	if (UNLIKELY(plan->passing) && message->direction == TO_SERVER && !(plan->passing & ~message->ready))
		detector->match.flow->had_first_message = true;
	fields &= effort_allows(detector, EFFORT_SMALL) ? plan->triggering[message->direction] & ~plan->bodies
							: 0;
	for (; fields; fields &= fields - 1) {
		unsigned field = __builtin_ctzll(fields);
		struct field_filters filters = filters_of(plan, message->direction, field);
		for (const struct field_filter *each = filters.first; each != filters.end; each++)
			collect_field(detector, each, field, plan->lists & BIT(field));
	}
	candidates_from_raw(detector);
	message_run_watches(detector, message);
	leave(detector);
}

static struct body *body_open(struct detector *detector, struct message *message, unsigned field)
{
	struct body *body = fields_body(detector, (int)field);
	if (body || !message_state_of(detector, message))
		return body;
	struct message_state *state = message->state;
	unsigned slot = 0;
	while (slot < state->body_count && state->bodies[slot].field != field)
		slot++;
	state->body_count += slot == state->body_count;
	state->bodies[slot] = (struct body){ .field = (uint8_t)field, .open = true };
	return &state->bodies[slot];
}

static bool was_delivered(const struct detector *detector, struct span bytes)
{
	uintptr_t offset = (uintptr_t)bytes.data - (uintptr_t)detector->delivered.data;
	return offset < detector->delivered.len && bytes.len <= detector->delivered.len - offset;
}

static const struct window *raw_window(const struct detector *detector)
{
	return &detector->match.flow->stream.side[detector->parse.direction].window;
}

/* Notes whether the body's next bytes, which start `behind` before the raw stream's end, follow its last
 * there. */
static void follow_raw(const struct detector *detector, struct body *body, size_t behind)
{
	uint64_t shift = raw_window(detector)->end - behind - body->window.end;
	if (shift != body->raw_shift)
		body->raw_run = 0;
	body->raw_shift = shift;
}

/* Whether scanning the raw stream has met all that spans the joint with the body's `before` earlier bytes. */
static bool raw_has_seam(const struct detector *detector, const struct body *body, uint64_t before)
{
	uint64_t needed = min_u64(before, MAX_PATTERN);
	return body->raw_run >= needed && raw_window(detector)->start + needed <= before + body->raw_shift;
}

static void collect_body(struct detector *detector, const struct filter *filter, const struct body *body,
			 struct span bytes, bool is_raw)
{
	const struct window *window = &body->window;
	uint64_t before = window->end - bytes.len;
	struct span unscanned = bytes;
	if (is_raw && filter->floating && filter->floating == detector->delivered_matcher) {
		size_t from = (size_t)(bytes.data - detector->delivered.data);
		if (detector->delivered_hits.count)
			candidates_from_hits(
				detector, filter, &detector->delivered_hits,
				&(struct scanned){ detector->delivered.data, from, from + bytes.len });
		bool has_seam = before && !raw_has_seam(detector, body, before);
		unscanned.len = has_seam ? min_u64(bytes.len, MAX_PATTERN - 1) : 0;
	}
	if (unscanned.len) {
		uint8_t scratch[MAX_PATTERN];
		candidates_from_scan_after(detector, filter, seam_of(window, bytes.len, scratch), unscanned,
					   &detector->hits);
	}
	if (anchored_next_end(filter->anchored, before) <= window->end && !window->start) {
		uint8_t scratch[MAX_ANCHORED_OFFSET];
		size_t len = min_u64(window->end, MAX_ANCHORED_OFFSET);
		candidates_from_pins(
			detector, filter,
			(struct span){ before ? window_read(window, 0, len, scratch) : bytes.data, len });
	}
	candidates_from_guards(detector, &filter->always);
}

/* How much of the parser's lull can bring a candidate only by a hit of the raw scan. */
static uint64_t rests_on_raw_scan(const struct detector *detector, const struct body *body,
				  struct field_filters filters)
{
	uint64_t most = detector->parse.lull.len;
	if (body->raw_run < MAX_PATTERN || body->window.shrunk || detector->candidate_count ||
	    detector->message->state->watches)
		return 0;
	for (const struct field_filter *each = filters.first; each != filters.end; each++) {
		if (each->filter.floating && each->filter.floating != detector->delivered_matcher)
			return 0;
		most = min_u64(most, anchored_next_end(each->filter.anchored, body->window.end) - 1 -
					     body->window.end);
	}
	return most;
}

static void body_extend(struct detector *detector, struct body *body, struct span bytes)
{
	uint64_t depth = plan_of(detector)->body_window + BODY_SLACK;
	if (body->window.end > depth)
		window_trim(detector->store, &body->window, body->window.end - depth);

	bool is_raw = was_delivered(detector, bytes);
	bool is_streamed = is_raw && detector->ip_proto == IPPROTO_TCP;
	size_t behind =
		is_raw ? (size_t)(detector->delivered.data + detector->delivered.len - bytes.data) : 0;
	if (is_streamed)
		follow_raw(detector, body, behind);
	if (!(is_streamed && window_share(&body->window, raw_window(detector), behind, bytes.len)) &&
	    !window_append(detector->store, &body->window, bytes, is_raw ? detector->delivered_frame : NULL))
		limit_meet(detector, LIMIT_memory, COVERS_PAYLOAD);
	else if (body->window.shrunk) /* making room for these very bytes may have done it */
		limit_meet(detector, LIMIT_stream_memory, COVERS_PAYLOAD);
	counter_add(detector->counters, COUNTER_detect_body_bytes, bytes.len);

	struct field_filters filters =
		filters_of(plan_of(detector), detector->message->direction, body->field);
	for (const struct field_filter *each = filters.first; each != filters.end; each++)
		collect_body(detector, &each->filter, body, bytes, is_raw);
	candidates_from_raw(detector);
	collect_gated(detector, filters);
	body->raw_run = is_streamed ? (uint8_t)min_u64(body->raw_run + bytes.len, MAX_PATTERN) : 0;
	detector->parse.lull.len =
		bytes.len <= MAX_LULL_AFTER ? rests_on_raw_scan(detector, body, filters) : 0;
	body->fresh = (uint32_t)bytes.len;
	detector->fresh_body = bytes.data;
	message_run_watches(detector, detector->message);
	body->fresh = 0;
}

NEVER_INLINE void message_stream(struct parse *parse, struct message *message, unsigned field,
				 struct span bytes)
{
	if (!bytes.len || !parse_wants(parse, BIT(field)))
		return;
	struct detector *detector = enter(parse, message);
	struct body *body = body_open(detector, message, field);
	if (body && effort_allows(detector, EFFORT_SMALL)) {
		body_extend(detector, body, bytes);
	} else {
		parse->lull.len = 0;
		if (body)
			window_clear(detector->store, &body->window, bytes.len);
	}
	leave(detector);
}

/* A flowbit may have opened a gate since its last bytes. */
static void body_complete(struct detector *detector, struct body *body)
{
	body->complete = true;
	collect_gated(detector, filters_of(plan_of(detector), detector->message->direction, body->field));
}

static void body_close(struct detector *detector, struct body *body)
{
	window_clear(detector->store, &body->window, 0);
	body->open = false;
}

void message_stream_end(struct parse *parse, struct message *message, unsigned field)
{
	if (!message->state || !message->state->body_count)
		return;
	struct detector *detector = enter(parse, message);
	struct body *body = fields_body(detector, (int)field);
	if (body) {
		body_complete(detector, body);
		message_run_watches(detector, message);
		body_close(detector, body);
	}
	leave(detector);
}

static void finish_watches(struct parse *parse, struct message *message)
{
	struct message_state *state = message->state;
	struct detector *detector = enter(parse, message);
	for (struct body *body = state->bodies; body < state->bodies + state->body_count; body++)
		if (body->open)
			body_complete(detector, body);
	message_run_watches(detector, message);
	for (unsigned i = 0; i < state->body_count; i++)
		body_close(detector, &state->bodies[i]);
	arena_free(detector->arena, state->watches);
	arena_free(detector->arena, state);
	message->state = NULL;
	leave(detector);
}

void message_end(struct parse *parse, struct message *message)
{
	if (message->direction == TO_SERVER && parse->ip_proto == IPPROTO_TCP && !message->is_bare)
		detector_of(parse)->match.flow->had_first_message = true;
	if (message->state)
		finish_watches(parse, message);
	if (UNLIKELY(detector_of(parse)->alert_count))
		descriptions_update(detector_of(parse)->descriptions, parse, message, true);
}

void message_log(struct parse *parse, struct message *message, const char *anomaly)
{
	struct detector *detector = detector_of(parse);
	const size_t scratch_used = detector->scratch_used;
	if (!detector->real_flow)
		event_log_message(detector->events, parse, message, anomaly, detector->match.packet,
				  detector->match.flow);
	detector->scratch_used = scratch_used;
}
