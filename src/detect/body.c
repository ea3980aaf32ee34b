#include "detect/body.h"

#include "detect/buffers.h"
#include "detect/message_rules.h"
#include "prefilter/candidates.h"

/* After a longer piece of body, tiny ones are too unlikely to be worth preparing for. */
enum { MAX_LEN_BEFORE_DEFERRING = 64 };

ALWAYS_INLINE void candidates_from_stream(struct detect *detect)
{
	const struct flow_storage *storage = detect->match->flow->storage;
	const struct pending_list *list = storage ? storage->pending[detect->match->direction] : NULL;
	for (size_t i = 0; list && list->generation == detect->ruleset->generation && i < list->count; i++)
		if (list->items[i].wait == WAIT_FIELDS)
			candidates_consider(detect->prefilter, list->items[i].rule);
}

ALWAYS_INLINE struct body *body_open(struct detect *detect, unsigned field)
{
	struct body *body = buffers_body(detect, (int)field);
	struct message_state *state = body ? NULL : message_state_get(detect);
	if (!state)
		return body;
	unsigned slot = 0;
	while (slot < state->body_count && state->bodies[slot].field != field)
		slot++;
	state->body_count += slot == state->body_count;
	state->bodies[slot] = (struct body){ .field = (uint8_t)field, .open = true };
	return &state->bodies[slot];
}

static ALWAYS_INLINE struct field_filters filters_of(const struct detect *detect, const struct body *body)
{
	return service_filters(message_rules_of(detect), detect->message->direction, body->field);
}

/* Of all fields, only bodies have rules with a flowbit precondition. */
static ALWAYS_INLINE void collect_by_flowbit(struct prefilter *prefilter, struct field_filters filters)
{
	for (struct flowbit_round round = { 0 }; flowbit_round_next(prefilter, &round);)
		for (const struct field_filter *each = filters.first; each != filters.end; each++)
			candidates_from_flowbits(prefilter, &each->filter.by_flowbit);
}

static bool lies_in_chunk(const struct detect *detect, struct span bytes)
{
	uintptr_t offset = (uintptr_t)bytes.data - (uintptr_t)detect->chunk.data;
	return offset < detect->chunk.len && bytes.len <= detect->chunk.len - offset;
}

static const struct window *raw_window(const struct detect *detect)
{
	return &detect->match->flow->stream.side[detect->parse->direction].window;
}

/* Notes whether the body's next bytes, which start `behind` before the raw stream's end, follow its last
 * there. */
static void follow_raw(const struct detect *detect, struct body *body, size_t behind)
{
	uint64_t shift = raw_window(detect)->end - behind - body->window.end;
	if (shift != body->raw_shift)
		body->raw_run = 0;
	body->raw_shift = shift;
}

/* Whether scanning the raw stream has met every pattern that starts in the body's `before` earlier bytes. */
static bool raw_has_overlap(const struct detect *detect, const struct body *body, uint64_t before)
{
	uint64_t needed = min_u64(before, MAX_PATTERN);
	return body->raw_run >= needed && raw_window(detect)->start + needed <= before + body->raw_shift;
}

static void collect(struct detect *detect, const struct filter *filter, const struct body *body,
		    struct span bytes, bool is_raw)
{
	struct prefilter *prefilter = detect->prefilter;
	const struct window *window = &body->window;
	uint64_t before = window->end - bytes.len;
	struct span unscanned = bytes;
	if (is_raw && filter->floating && filter->floating == prefilter->chunk_matcher) {
		size_t from = (size_t)(bytes.data - detect->chunk.data);
		if (prefilter->scratch.chunk_hits.count)
			candidates_from_hits(prefilter, filter, &prefilter->scratch.chunk_hits,
					     &(struct scanned){ detect->chunk.data, from, from + bytes.len });
		unscanned.len = before && !raw_has_overlap(detect, body, before)
					? min_u64(bytes.len, MAX_PATTERN - 1)
					: 0;
	}
	if (unscanned.len) {
		uint8_t scratch[MAX_PATTERN];
		candidates_from_scan_after(prefilter, filter,
					   window_before(window, bytes.len, MAX_PATTERN, scratch), unscanned,
					   &prefilter->scratch.hits);
	}
	if (anchored_next_end(filter->anchored, before) <= window->end && !window->start) {
		uint8_t scratch[MAX_ANCHORED_OFFSET];
		size_t len = min_u64(window->end, MAX_ANCHORED_OFFSET);
		candidates_from_anchors(
			prefilter, filter,
			(struct span){ before ? window_read(window, 0, len, scratch) : bytes.data, len });
	}
	candidates_from_prechecks(prefilter, &filter->always);
}

/* How many of the bytes that the parser would defer can bring a candidate only by a hit of the raw scan. */
static uint64_t deferrable_len(const struct detect *detect, const struct body *body,
			       struct field_filters filters)
{
	uint64_t most = detect->parse->deferrable.len;
	if (body->raw_run < MAX_PATTERN || body->window.shrunk || detect->prefilter->count ||
	    detect->message->state->pending)
		return 0;
	for (const struct field_filter *each = filters.first; each != filters.end; each++) {
		if (each->filter.floating && each->filter.floating != detect->prefilter->chunk_matcher)
			return 0;
		most = min_u64(most, anchored_next_end(each->filter.anchored, body->window.end) - 1 -
					     body->window.end);
	}
	return most;
}

ALWAYS_INLINE void body_extend(struct detect *detect, struct body *body, struct span bytes)
{
	uint64_t depth = message_rules_of(detect)->body_window + BODY_SLACK;
	if (body->window.end > depth)
		window_trim(detect->store, &body->window, body->window.end - depth);

	bool is_raw = lies_in_chunk(detect, bytes);
	bool is_streamed = is_raw && detect->match->ip_proto == IPPROTO_TCP;
	size_t behind = is_raw ? (size_t)(detect->chunk.data + detect->chunk.len - bytes.data) : 0;
	if (is_streamed)
		follow_raw(detect, body, behind);
	if (!(is_streamed && window_share(&body->window, raw_window(detect), behind, bytes.len)) &&
	    !window_append(detect->store, &body->window, bytes, is_raw ? detect->chunk_frame : NULL))
		detect_meet_limit(detect, LIMIT_memory);
	else if (body->window.shrunk) /* making room for these very bytes may have done it */
		detect_meet_limit(detect, LIMIT_stream_memory);
	counter_add(detect->counters, COUNTER_detect_body_bytes, bytes.len);

	struct field_filters filters = filters_of(detect, body);
	for (const struct field_filter *each = filters.first; each != filters.end; each++)
		collect(detect, &each->filter, body, bytes, is_raw);
	candidates_from_stream(detect);
	collect_by_flowbit(detect->prefilter, filters);
	body->raw_run = is_streamed ? (uint8_t)min_u64(body->raw_run + bytes.len, MAX_PATTERN) : 0;
	detect->parse->deferrable.len =
		bytes.len <= MAX_LEN_BEFORE_DEFERRING ? deferrable_len(detect, body, filters) : 0;
	body->fresh = (uint32_t)bytes.len;
	detect->fresh_body = bytes.data;
}

/* A flowbit may have been set since its last bytes. */
void body_complete(struct detect *detect, struct body *body)
{
	body->complete = true;
	collect_by_flowbit(detect->prefilter, filters_of(detect, body));
}

void body_close(struct detect *detect, struct body *body)
{
	window_clear(detect->store, &body->window, 0);
	body->open = false;
}
