/*
 * HTTP/1 framing (RFC 9112). Each direction is a small state machine.
 *
 * No byte is skipped because it makes no sense. Bytes that begin no start line, also after a gap or a broken
 * chunk, are stray: they are inspected as a body until a line looks like a start line again.
 *
 * A request with `Expect` that the server has not told to go on may be followed by its body or by the next
 * request (RFC 9110 10.1.1), and servers differ. So bytes that could be either are read both ways, until one
 * reading fails, the two meet, or a response shows which the server took.
 */
#include "protocol/http/http1.h"
#include "protocol/http/ranges.h"
#include "protocol/worker.h"

static void write_stray(struct parse *parse, struct side *side, struct span bytes)
{
	side->has_failed = side->is_doubted;
	if (side->has_failed)
		return;
	if (!side->open) {
		COUNT(parse->counters, http_stray);
		if (!http1_begin_message(parse, side))
			return;
		if (!http_is_request(side->open))
			message_fields(parse, &side->open->base, SNORT_LINE_FIELDS);
	}
	if (http_is_request(side->open) && !side->is_lost)
		http_message_report(parse, side->open, EVENT_BIT(http_REQUEST_BODY_UNEXPECTED));
	http_body_write(parse, side->open, bytes);
}

/* Takes as many lines as it can at once, since a download met in the middle is all stray. */
static void read_stray_lines(struct parse *parse, struct side *side, struct span *input)
{
	struct span rest = *input, line;
	do
		line = text_take_line(&rest);
	while (rest.len && http_start_test(parse->direction, rest) == PROBE_NO);
	write_stray(parse, side, text_take(input, input->len - rest.len));
	if (text_ends_with(line, '\n'))
		side->step = AT_START;
}

static struct span take_held_start(struct side *side)
{
	struct span held = { side->start, side->start_len };
	side->start_len = 0;
	return held;
}

static void begin_head(struct parse *parse, struct side *side)
{
	struct span held = take_held_start(side);
	bool after_space = side->after_space;

	http1_end_message(parse, side);
	side->is_lost = side->after_space = false;
	if (UNLIKELY(side == ((struct http1 *)parse->state)->bodiless))
		side->is_doubted = false;
	side->step = http1_begin_message(parse, side) ? IN_HEAD : IN_STRAY_LINE;
	if (side->open && held.len) {
		head_read(parse, &side->open->head, &held);
		head_keep(parse, &side->open->head);
	}
	if (side->open && after_space && http_is_request(side->open))
		http_message_report(parse, side->open, EVENT_BIT(http_REQUEST_LINE_LEADING_WHITESPACE));
}

/* With no message before it, there is nothing else that a connection's first line could be. */
static bool is_first_request(const struct parse *parse, const struct side *side)
{
	const struct http1 *http = parse->state;
	return parse->direction == TO_SERVER && !http->has_seen_request && !parse->midstream &&
	       !side->is_lost;
}

/* The last request ended just here. */
static bool is_request_due(const struct parse *parse, const struct side *side)
{
	const struct http1 *http = parse->state;
	return parse->direction == TO_SERVER && http->has_seen_request && !side->open && !side->is_lost &&
	       !side->is_doubted;
}

static void read_start(struct parse *parse, struct side *side, struct span *input)
{
	if (!side->start_len && text_is_space(*input->data) && !(side->open && side->open->has_body)) {
		side->after_space = *span_take(input, 1) != '\n';
		return;
	}
	struct span start = *input;
	if (side->start_len) {
		size_t more = min_u64(input->len, MAX_START_BYTES - side->start_len);
		memcpy(side->start + side->start_len, input->data, more);
		start = (struct span){ side->start, side->start_len + more };
	}
	enum probe answer =
		is_first_request(parse, side) ? PROBE_YES : http_start_test(parse->direction, start);
	if (answer == PROBE_NO && is_request_due(parse, side) && http_start_is_overlong(start))
		answer = PROBE_YES;
	switch (answer) {
	case PROBE_YES:
		begin_head(parse, side);
		break;
	case PROBE_MORE:
		memmove(side->start, start.data, start.len);
		side->start_len = (uint8_t)start.len;
		span_take(input, input->len);
		break;
	default:
		write_stray(parse, side, take_held_start(side));
		side->step = IN_STRAY_LINE;
	}
}

static void read_head(struct parse *parse, struct side *side, struct span *input)
{
	struct http_message *message = side->open;
	bool is_request = http_is_request(message);

	if (head_read(parse, &message->head, input)) {
		(is_request ? http1_finish_request_head : http1_finish_response_head)(parse, side);
	} else if (message->head.index.oddities & HEAD_TOO_LONG) {
		if (!(message->base.ready & BIT(HTTP_HEADER)))
			http1_announce_head(parse, side, head_fields(message));
	} else if (is_request && message->head.index.headers_at && !(message->base.ready & BIT(HTTP_URI))) {
		message_fields(parse, &message->base, REQUEST_LINE_FIELDS);
	}
}

static void read_chunk_size(struct parse *parse, struct side *side, struct span *input)
{
	int digit = text_hex(*input->data);
	if (side->step == BEFORE_CHUNK_SIZE && text_is_space(*input->data)) {
		span_take(input, 1);
	} else if (digit >= 0 && side->remaining <= INT64_MAX / 16) {
		side->remaining = side->remaining * 16 + (unsigned)digit;
		side->step = IN_CHUNK_SIZE;
		span_take(input, 1);
	} else if (digit < 0 && side->step == IN_CHUNK_SIZE) {
		side->step = AFTER_CHUNK_SIZE;
	} else if (side->is_doubted) {
		side->has_failed = true;
	} else {
		COUNT(parse->counters, protocol_malformed);
		http_message_report(
			parse, side->open,
			HTTP_EVENT(side->open, INVALID_REQUEST_CHUNK_LEN, INVALID_RESPONSE_CHUNK_LEN));
		side->step = AT_START;
		side->is_lost = true;
	}
}

static void end_chunk_size(struct parse *parse, struct side *side, struct span *input)
{
	const struct span rest = text_take_line(input);
	if (!span_equal(rest, SPAN("\r\n")) && text_has(rest, ';'))
		http_message_report(
			parse, side->open,
			HTTP_EVENT(side->open, REQUEST_CHUNK_EXTENSION, RESPONSE_CHUNK_EXTENSION));
	if (text_ends_with(rest, '\n'))
		side->step = side->remaining ? IN_CHUNK : IN_TRAILERS;
}

static void count_down(struct parse *parse, struct side *side, uint64_t len)
{
	side->remaining -= len;
	if (side->remaining)
		return;
	if (side->step == IN_CHUNK)
		side->step = AFTER_CHUNK;
	else
		http1_end_message(parse, side);
}

static void read_counted(struct parse *parse, struct side *side, struct span *input)
{
	struct span piece = text_take(input, side->remaining);
	http_body_write(parse, side->open, piece);
	count_down(parse, side, piece.len);
}

static NEVER_INLINE void begin_expected_body(struct parse *parse, struct side *side, struct span input)
{
	struct http1 *http = parse->state;
	const enum probe answer = http_start_test(TO_SERVER, text_trim_front(input));

	side->step = side->body_step;
	if (answer == PROBE_NO)
		return;
	if (http->bodiless) {
		if (answer == PROBE_YES || input.len != side->remaining)
			parse_meet_limit(parse, LIMIT_http_length);
		return;
	}
	http->bodiless = parse_zalloc(parse, sizeof *http->bodiless);
	if (http->bodiless)
		side->in_expected_body = side->is_doubted = http->bodiless->is_doubted = true;
}

static void read_some(struct parse *parse, struct side *side, struct span *input)
{
	switch (side->step) {
	case AT_START:
		read_start(parse, side, input);
		break;
	case IN_STRAY_LINE:
		read_stray_lines(parse, side, input);
		break;
	case IN_HEAD:
		side->remaining = 0;
		read_head(parse, side, input);
		break;
	case IN_SIZED_BODY:
	case IN_CHUNK:
		read_counted(parse, side, input);
		break;
	case IN_OPEN_BODY:
		http_body_write(parse, side->open, text_take(input, input->len));
		break;
	case BEFORE_CHUNK_SIZE:
	case IN_CHUNK_SIZE:
		read_chunk_size(parse, side, input);
		break;
	case AFTER_CHUNK_SIZE:
		end_chunk_size(parse, side, input);
		break;
	case AFTER_CHUNK:
		if (text_ends_with(text_take_line(input), '\n'))
			side->step = BEFORE_CHUNK_SIZE;
		break;
	case BEFORE_EXPECTED_BODY:
		begin_expected_body(parse, side, *input);
		break;
	default:
		if (head_read(parse, &side->open->head, input)) {
			http_message_announce_trailers(parse, side->open);
			http1_end_message(parse, side);
		}
	}
}

static bool is_between_messages(const struct side *side)
{
	return side->step == AT_START && !side->start_len;
}

/* Takes one step of the bodiless reading, and the other as far. */
static NEVER_INLINE void read_both_ways(struct parse *parse, struct span *input)
{
	struct http1 *http = parse->state;
	struct side *with_body = &http->sides[TO_SERVER], *bodiless = http->bodiless;
	struct span taken = *input;

	read_some(parse, bodiless, input);
	if (bodiless->has_failed) {
		*input = taken;
		http1_keep_one_reading(parse, false);
		return;
	}
	for (taken.len -= input->len; taken.len && !with_body->has_failed;)
		read_some(parse, with_body, &taken);
	if (with_body->has_failed || (is_between_messages(with_body) && is_between_messages(bodiless)))
		http1_keep_one_reading(parse, true);
}

static NEVER_INLINE size_t parse_any(struct parse *parse, struct span bytes)
{
	struct http1 *http = parse->state;
	struct side *side = &http->sides[parse->direction];
	struct span input = bytes;

	if (side->step == IN_STRAY_LINE && (side->is_lost || parse->midstream) &&
	    http_start_test(parse->direction, input) == PROBE_YES)
		side->step = AT_START;
	while (input.len && !parse->hand_over) {
		if (UNLIKELY(side->is_doubted))
			read_both_ways(parse, &input);
		else
			read_some(parse, side, &input);
	}
	if (side->open)
		head_keep(parse, &side->open->head);
	if (UNLIKELY(side->is_doubted) && http->bodiless->open)
		head_keep(parse, &http->bodiless->open->head);
	if (side->open && side->step == IN_HEAD && !side->is_doubted)
		parse->deferrable =
			(struct deferrable){ parse->settings->http_head_size - side->open->head.text.len,
					     true };
	return bytes.len - input.len;
}

static size_t http1_parse(struct parse *parse, struct span bytes)
{
	struct side *side = &((struct http1 *)parse->state)->sides[parse->direction];
	/* Most segments lie wholly within a body, whose head was kept when it came. */
	if ((side->step != IN_SIZED_BODY && side->step != IN_CHUNK) || bytes.len >= side->remaining ||
	    side->is_doubted)
		return parse_any(parse, bytes);
	side->remaining -= bytes.len;
	if (http_body_is_plain(parse, side->open))
		parse->deferrable.len = side->remaining - 1; /* the last byte ends something */
	http_body_write(parse, side->open, bytes);
	return bytes.len;
}

/* Inspects what there is of a head or trailers, and leaves them able to go on. */
static void peek_head(struct parse *parse, struct side *side)
{
	struct http_message *message = side->open;
	bool is_line_cut = !message->head.index.headers_at;

	head_reindex(parse, &message->head, true);
	if (side->step == IN_TRAILERS)
		http_message_announce_trailers(parse, message);
	else
		http1_announce_head(parse, side, head_fields(message));
	if (is_line_cut && http_is_request(message))
		http_message_report(parse, message, EVENT_BIT(http_REQUEST_LINE_INCOMPLETE));
	head_reindex(parse, &message->head, false);
	side->was_peeked = true;
}

static bool is_reading_lines(const struct side *side)
{
	return side->open && (side->step == IN_HEAD || side->step == IN_TRAILERS);
}

static void abandon(struct parse *parse, struct side *side)
{
	if (side->start_len)
		write_stray(parse, side, take_held_start(side));
	if (is_reading_lines(side)) {
		peek_head(parse, side);
		/* For the record, since the line will never be finished. */
		if (record_is_logged(parse))
			head_reindex(parse, &side->open->head, true);
	}
	http1_end_message(parse, side);
}

/* With no more to go by, the likelier reading stays. */
static void end_doubt(struct parse *parse)
{
	const struct side *bodiless = ((struct http1 *)parse->state)->bodiless;
	if (bodiless)
		http1_keep_one_reading(parse, !bodiless->is_doubted);
}

static void http1_gap(struct parse *parse, uint64_t len)
{
	struct side *side = &((struct http1 *)parse->state)->sides[parse->direction];

	if (side->is_doubted)
		end_doubt(parse);
	if (side->step == BEFORE_EXPECTED_BODY)
		side->step = side->body_step;
	const bool is_counted = side->step == IN_SIZED_BODY || side->step == IN_CHUNK;
	if (side->open && !is_reading_lines(side))
		http_body_gap(parse, side->open, is_counted ? min_u64(len, side->remaining) : len);
	if (side->step == IN_OPEN_BODY)
		return;
	if (is_counted && len <= side->remaining) {
		count_down(parse, side, len);
		return;
	}
	if (side->open && side->step == IN_HEAD && parse->direction == TO_SERVER)
		http1_queue_request(parse, side->open);
	if (side->step <= IN_SIZED_BODY || side->step == IN_TRAILERS)
		abandon(parse, side);
	side->step = AT_START;
	side->is_lost = true;
}

/* The receiver may not have taken the FIN, so framing that more bytes could continue is kept. */
static void http1_close(struct parse *parse)
{
	struct side *side = &((struct http1 *)parse->state)->sides[parse->direction];
	if (side->is_doubted)
		return;
	if (side->step <= IN_STRAY_LINE || (side->step == IN_OPEN_BODY && !side->open->inflation))
		abandon(parse, side);
	else if (side->step == IN_OPEN_BODY)
		http_body_close(parse, side->open);
	else if (is_reading_lines(side) && !side->was_peeked)
		peek_head(parse, side);
}

static void http1_finish(struct parse *parse)
{
	struct http1 *http = parse->state;
	end_doubt(parse);
	abandon(parse, &http->sides[TO_SERVER]);
	abandon(parse, &http->sides[TO_CLIENT]);
	while (http->first)
		http1_dequeue_request(parse);
}

static struct message *http1_open_message(void *state, enum direction direction)
{
	struct http_message *open = ((struct http1 *)state)->sides[direction].open;
	return open ? &open->base : NULL;
}

/* A response begins by reading its request. */
static struct message *http1_next_message(void *state, enum direction direction)
{
	const struct http1 *http = state;
	struct http_message *open = http->sides[direction].open;
	struct http_message *next = open || direction == TO_SERVER ? open : http->first;
	return next ? &next->base : NULL;
}

/* A message's index, and the first of its text. */
static void prefetch_head(const struct head *head)
{
	prefetch_all(head->index.known, 4 * (size_t)CACHE_LINE);
	prefetch_all(head->text.data, 2 * (size_t)CACHE_LINE);
}

static void http1_prefetch(const void *state, enum direction direction, size_t len)
{
	const struct http1 *http = state;
	const struct side *side = &http->sides[direction];
	if (!side->open) {
		prefetch_head(&http->first->head);
		return;
	}
	const struct head *head = &side->open->head;
	if (side->step == IN_HEAD) {
		prefetch(head->text.data + head->indexed);
		prefetch(head->text.data + head->text.len);
		prefetch_all(head->index.known, 2 * (size_t)CACHE_LINE);
		prefetch(&head->few[head->index.count % HEADERS_INLINE]);
	} else if (len >= side->remaining && side->step == IN_SIZED_BODY) {
		prefetch(&head->many);
		prefetch(head->text.data);
		if (side->open->request) {
			prefetch_all(side->open->request, 3 * (size_t)CACHE_LINE);
			prefetch(&side->open->request->head.many);
		}
	}
}

const struct protocol http_protocol = {
	.name = "http",
	.rule_names = "http http1",
	.transports = ON_TCP,
	.fields = http_fields,
	.field_count = HTTP1_FIELDS,
	.record = &http1_record,
	.events = http_events,
	.event_count = HTTP1_EVENTS,
	.state_size = sizeof(struct http1),
	.is_probed_both_ways = true,
	.probe = http_start_probe,
	.parse = http1_parse,
	.gap = http1_gap,
	.close = http1_close,
	.finish = http1_finish,
	.flush = http_ranges_clear,
	.open_message = http1_open_message,
	.restate = http_restate,
	.next_message = http1_next_message,
	.prefetch = http1_prefetch,
};
