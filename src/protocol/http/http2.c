/*
 * HTTP/2 in clear text (RFC 9113). Each stream's headers and data become the same messages as HTTP/1's.
 * Frames are read as they arrive: data is never copied, and nghttp2 decodes header blocks piece by piece.
 */
#include <nghttp2/nghttp2.h>

#include "protocol/http/frame.h"
#include "protocol/http/message.h"
#include "protocol/id_table.h"
#include "protocol/worker.h"

#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

enum { MAX_HEADER_TABLE = 64 * 1024, MAX_CONTROL_BYTES = 256 * 6 };

/* One byte can stand for a whole table entry. Honest heads with large cookies grow some hundred times. */
enum { MAX_HEAD_GROWTH = 512, HEAD_GROWTH_GRACE = 1024 * 1024 };

struct h2_stream {
	struct id_entry entry; /* retired by a reset */
	struct http_message *open[2];
	struct http_message *request; /* kept for the response */
	bool is_answered;
};

enum step { IN_FRAME_HEADER, IN_PAD_LENGTH, IN_CONTROL, IN_PAYLOAD, IN_SKIPPED, LOST };

struct side {
	nghttp2_hd_inflater *table;
	struct kept held; /* a frame's header, or the control fields that follow it */
	uint32_t left;	  /* of the present step */
	uint32_t length;  /* of the frame, after that step */
	uint32_t stream_id;
	uint64_t bytes_read, head_bytes;
	uint8_t type, flags, padding, step;
	bool has_begun, has_lost_table;

	/* The header block, which may span frames. */
	uint32_t block_stream_id;
	uint8_t block_direction; /* a server promises a request */
	bool block_ends_stream;
};

struct http2 {
	struct side sides[2];
	struct id_table streams;
	nghttp2_mem memory;
	uint32_t transactions;
};

static void *table_malloc(size_t size, void *arena)
{
	return arena_alloc(arena, size);
}

static void table_free(void *block, void *arena)
{
	if (block)
		arena_free(arena, block);
}

static void *table_calloc(size_t count, size_t size, void *arena)
{
	return arena_zalloc(arena, count * size);
}

static void *table_realloc(void *block, size_t size, void *arena)
{
	return arena_resize(arena, block, size);
}

static void announce_head(struct parse *parse, struct http_message *message)
{
	struct head *head = &message->head;
	bool is_request = http_is_request(message);
	const struct header *method = head_find(head, HEADER_METHOD);
	const struct header *second = head_find(head, is_request ? HEADER_PATH : HEADER_STATUS);

	if (method)
		head->index.words[WORD_METHOD] = method->value;
	if (second)
		head->index.words[is_request ? WORD_TARGET : WORD_STATUS] = second->value;
	head->index.trailers_at = (uint16_t)head->text.len;
	counter_add(parse->counters, is_request ? COUNTER_http_requests : COUNTER_http_responses, 1);
	http_message_announce(parse, message,
			      (is_request ? REQUEST_FIELDS : RESPONSE_FIELDS) | BIT(HTTP2_HEADER_NAME));
}

static bool is_announced(const struct http_message *message)
{
	return message->base.ready & BIT(HTTP_HEADER);
}

static void end_message(struct parse *parse, struct h2_stream *stream, enum direction direction)
{
	struct http_message *message = stream->open[direction];
	if (!message)
		return;
	if (message->head.index.count && !is_announced(message))
		announce_head(parse, message);
	http_message_end(parse, message);
	stream->open[direction] = NULL;
}

static struct id_table *streams_of(const struct parse *parse)
{
	return &((struct http2 *)parse->state)->streams;
}

static void remove_stream(struct parse *parse, struct h2_stream *stream)
{
	end_message(parse, stream, TO_SERVER);
	end_message(parse, stream, TO_CLIENT);
	http_message_release(parse, stream->request);
	id_table_remove(parse, streams_of(parse), &stream->entry);
}

/* Returns whether a live stream gave way, whose rest will be inspected without its heads. */
static bool make_room(struct parse *parse)
{
	bool is_crowded = false;
	for (struct h2_stream *stream;
	     (stream = id_table_surplus(streams_of(parse), parse->settings->http2_streams));) {
		is_crowded |= !stream->entry.is_retired;
		remove_stream(parse, stream);
	}
	if (is_crowded)
		parse_meet_limit(parse, LIMIT_http2_streams);
	return is_crowded;
}

/* The open message of a stream, begun if need be. A stream that begins without a head is already over. */
static struct http_message *message_of(struct parse *parse, uint32_t id, enum direction direction,
				       bool is_head)
{
	struct h2_stream *stream = id_table_find(parse, streams_of(parse), id);
	bool is_crowded = false;

	if (!stream) {
		is_crowded = make_room(parse);
		stream = id_table_add(parse, streams_of(parse), id, sizeof *stream);
		if (!stream)
			return NULL;
		if (!is_head)
			id_table_retire(streams_of(parse), &stream->entry);
	}
	if (stream->open[direction])
		return stream->open[direction];

	struct http_message *message = stream->open[direction] = http_message_begin(parse, direction);
	if (!message)
		return NULL;
	message->is_http2 = true;
	if (direction == TO_CLIENT)
		message->request = http_message_share(stream->request);
	else if (!stream->request)
		stream->request = http_message_share(message);
	message->stream_id = id;
	if (!message->request)
		message->number = ((struct http2 *)parse->state)->transactions++;
	if (is_crowded)
		http_message_report(parse, message, EVENT_BIT(http2_too_many_streams));
	return message;
}

/* After a reset only its sender has stopped: the other side's frames may be on their way. */
static void end_stream(struct parse *parse, uint32_t id, enum direction direction, bool is_reset)
{
	struct h2_stream *stream = id_table_find(parse, streams_of(parse), id);
	if (!stream)
		return;
	end_message(parse, stream, direction);
	stream->is_answered |= direction == TO_CLIENT;
	if (stream->is_answered && !stream->open[TO_SERVER] && !stream->open[TO_CLIENT])
		remove_stream(parse, stream);
	else if (is_reset || !parse_sees_both_sides(parse))
		id_table_retire(streams_of(parse), &stream->entry);
}

/* Later header blocks refer to what is now unknown. Data is still inspected. */
static void lose_table(struct parse *parse, struct side *side)
{
	if (!side->has_lost_table)
		COUNT(parse->counters, http2_lost);
	side->has_lost_table = true;
	parse->limit = LIMIT_http2_lost;
}

static bool open_table(struct parse *parse, struct side *side)
{
	nghttp2_mem *memory = &((struct http2 *)parse->state)->memory;
	if (side->table)
		return true;
	*memory = (nghttp2_mem){ parse->arena, table_malloc, table_free, table_calloc, table_realloc };
	/* The peer's SETTINGS may not have been seen, so any size up to the limit is taken as agreed. */
	return !nghttp2_hd_inflate_new2(&side->table, memory) &&
	       !nghttp2_hd_inflate_change_table_size(side->table, MAX_HEADER_TABLE);
}

static void read_header_block(struct parse *parse, struct side *side, struct span bytes, bool is_last)
{
	struct http_message *message = message_of(parse, side->block_stream_id, side->block_direction, true);
	if (side->has_lost_table || !message || !open_table(parse, side)) {
		lose_table(parse, side);
		return;
	}
	for (;;) {
		nghttp2_nv header;
		int result = 0;
		ssize_t used =
			nghttp2_hd_inflate_hd2(side->table, &header, &result, bytes.data, bytes.len, is_last);
		if (used < 0) {
			http_message_report(parse, message, EVENT_BIT(http2_invalid_header));
			lose_table(parse, side);
			return;
		}
		span_take(&bytes, (size_t)used);
		if (result & NGHTTP2_HD_INFLATE_EMIT)
			head_add(parse, &message->head, (struct span){ header.name, header.namelen },
				 (struct span){ header.value, header.valuelen });
		if (result & NGHTTP2_HD_INFLATE_FINAL)
			nghttp2_hd_inflate_end_headers(side->table);
		if (result & NGHTTP2_HD_INFLATE_FINAL || !(result & NGHTTP2_HD_INFLATE_EMIT || bytes.len))
			return;
	}
}

static void end_header_block(struct parse *parse, struct side *side)
{
	read_header_block(parse, side, SPAN(""), true);
	struct http_message *message = message_of(parse, side->block_stream_id, side->block_direction, true);
	if (!message)
		return;
	if (!is_announced(message))
		announce_head(parse, message);
	else if (!side->has_lost_table)
		http_message_announce_trailers(parse, message);
	side->head_bytes += message->head.text.len;
	if (side->head_bytes > HEAD_GROWTH_GRACE + side->bytes_read * MAX_HEAD_GROWTH)
		lose_table(parse, side);

	unsigned status = http_is_request(message) ? 0 : http_status(message);
	if (side->block_ends_stream)
		end_stream(parse, side->block_stream_id, side->block_direction, false);
	else if (status >= STATUS_CONTINUE && status < STATUS_OK)
		end_message(parse, id_table_find(parse, streams_of(parse), side->block_stream_id), TO_CLIENT);
}

static bool carries_headers(const struct side *side)
{
	return side->type == FRAME_HEADERS || side->type == FRAME_PUSH_PROMISE ||
	       side->type == FRAME_CONTINUATION;
}

static void begin_step(struct side *side, enum step step, uint32_t len)
{
	side->step = step;
	side->left = (uint32_t)min_u64(len, side->length);
	side->length -= side->left;
	side->held.len = 0;
}

static uint32_t control_len(const struct side *side)
{
	switch (side->type) {
	case FRAME_DATA:
	case FRAME_CONTINUATION:
		return 0;
	case FRAME_HEADERS:
		return side->flags & FRAME_HAS_PRIORITY ? FRAME_PRIORITY_LEN : 0;
	case FRAME_PUSH_PROMISE:
		return sizeof(uint32_t);
	default:
		return MAX_CONTROL_BYTES;
	}
}

/* RFC 9113 6. */
static void audit_frame(struct parse *parse, const struct side *side)
{
	enum { SETTING_LEN = 6, PING_LEN = 8 };
	static const uint8_t fixed_len[] = { [FRAME_PRIORITY] = FRAME_PRIORITY_LEN,
					     [FRAME_RST_STREAM] = sizeof(uint32_t),
					     [FRAME_PING] = PING_LEN,
					     [FRAME_WINDOW_UPDATE] = sizeof(uint32_t) };
	const bool is_of_connection =
		side->type == FRAME_SETTINGS || side->type == FRAME_PING || side->type == FRAME_GOAWAY;

	if (side->type == FRAME_DATA && !side->stream_id)
		parse_event(parse, EVENT_http2_data_stream_zero);
	else if (side->stream_id ? is_of_connection : carries_headers(side))
		parse_event(parse, EVENT_http2_invalid_frame_header);
	if (side->type == FRAME_SETTINGS ? side->length % SETTING_LEN
					 : side->type < COUNT_OF(fixed_len) && fixed_len[side->type] &&
						   side->length != fixed_len[side->type])
		parse_event(parse, EVENT_http2_invalid_frame_length);
}

static void read_frame_header(struct parse *parse, struct side *side, const uint8_t *header)
{
	side->length = load_be32(header) >> 8;
	side->type = header[3];
	side->flags = header[4];
	side->stream_id = load_be32(header + 5) & FRAME_ID_MASK;
	side->padding = 0;
	audit_frame(parse, side);

	bool may_pad =
		side->type == FRAME_DATA || side->type == FRAME_HEADERS || side->type == FRAME_PUSH_PROMISE;
	begin_step(side, IN_PAD_LENGTH, may_pad && side->flags & FRAME_PADDED);
}

static void read_control(struct parse *parse, struct side *side, struct span control)
{
	frame_announce(parse, side->type, side->stream_id, control);
	if (side->type == FRAME_HEADERS) {
		side->block_stream_id = side->stream_id;
		side->block_direction = parse->direction;
		side->block_ends_stream = side->flags & FRAME_END_STREAM;
	} else if (side->type == FRAME_PUSH_PROMISE && control.len == sizeof(uint32_t)) {
		side->block_stream_id = load_be32(control.data) & FRAME_ID_MASK;
		side->block_direction = TO_SERVER;
		side->block_ends_stream = true;
	} else if (side->type == FRAME_RST_STREAM) {
		end_stream(parse, side->stream_id, parse->direction, true);
	} else if (side->type == FRAME_SETTINGS && side->length) {
		parse_over_limit(parse);
	}
	begin_step(side, IN_PAYLOAD, side->length - (uint32_t)min_u64(side->padding, side->length));
}

static void read_payload(struct parse *parse, struct side *side, struct span bytes)
{
	if (carries_headers(side)) {
		read_header_block(parse, side, bytes, false);
	} else if (side->type == FRAME_DATA) {
		struct http_message *message = message_of(parse, side->stream_id, parse->direction, false);
		if (message)
			http_body_write(parse, message, bytes);
	}
}

static void end_payload(struct parse *parse, struct side *side)
{
	if (carries_headers(side) && side->flags & FRAME_END_HEADERS)
		end_header_block(parse, side);
	else if (side->type == FRAME_DATA && side->flags & FRAME_END_STREAM)
		end_stream(parse, side->stream_id, parse->direction, false);
	begin_step(side, IN_SKIPPED, side->length);
}

static void expect_frame(struct side *side)
{
	side->length = FRAME_HEADER_LEN;
	begin_step(side, IN_FRAME_HEADER, FRAME_HEADER_LEN);
}

static void end_step(struct parse *parse, struct side *side, struct span bytes)
{
	switch (side->step) {
	case IN_FRAME_HEADER:
		read_frame_header(parse, side, bytes.data);
		break;
	case IN_PAD_LENGTH:
		side->padding = bytes.len ? *bytes.data : 0;
		if (side->padding > side->length)
			parse_event(parse, EVENT_http2_invalid_frame_data);
		begin_step(side, IN_CONTROL, control_len(side));
		break;
	case IN_CONTROL:
		read_control(parse, side, bytes);
		break;
	case IN_PAYLOAD:
		end_payload(parse, side);
		break;
	default:
		expect_frame(side);
	}
}

static void lose_framing(struct parse *parse, struct side *side)
{
	counter_add(parse->counters, COUNTER_http2_lost, side->step != LOST && !side->has_lost_table);
	side->step = LOST;
}

/* With no frames to go by, all is one body. Stream 0 has no other. */
static void read_unframed(struct parse *parse, struct span bytes)
{
	struct http_message *message = message_of(parse, 0, parse->direction, false);
	if (message)
		http_body_write(parse, message, bytes);
}

static size_t http2_parse(struct parse *parse, struct span bytes)
{
	struct side *side = &((struct http2 *)parse->state)->sides[parse->direction];
	struct span input = bytes;

	if (!side->has_begun && input.len) {
		side->has_begun = true;
		side->step = IN_SKIPPED;
		side->left = *input.data == *PREFACE ? SPAN(PREFACE).len : 0;
		if (parse->direction == TO_SERVER && !parse->midstream &&
		    probe_prefix(input, SPAN(PREFACE)) == PROBE_NO)
			parse_event(parse, EVENT_http2_invalid_client_magic);
	}
	while (side->step != LOST && (input.len || (side->has_begun && !side->left))) {
		struct span piece = text_take(&input, side->left);
		side->left -= (uint32_t)piece.len;
		side->bytes_read += piece.len;
		if (side->step == IN_PAYLOAD && piece.len) {
			read_payload(parse, side, piece);
		} else if (side->step < IN_PAYLOAD && (side->left || side->held.len)) {
			if (!kept_append(parse, &side->held, piece, MAX_CONTROL_BYTES))
				lose_framing(parse, side);
			piece = kept_span(&side->held);
		}
		if (!side->left && side->step != LOST)
			end_step(parse, side, piece);
	}
	if (input.len)
		read_unframed(parse, input);
	return bytes.len;
}

static void http2_gap(struct parse *parse, uint64_t len)
{
	struct side *side = &((struct http2 *)parse->state)->sides[parse->direction];
	if (side->step != IN_PAYLOAD || side->type != FRAME_DATA || len > side->left) {
		lose_framing(parse, side);
		return;
	}
	struct http_message *message = message_of(parse, side->stream_id, parse->direction, false);
	if (message)
		http_body_gap(parse, message, len);
	side->left -= (uint32_t)len;
}

static void http2_finish(struct parse *parse)
{
	struct http2 *http = parse->state;
	for (struct h2_stream *stream; (stream = id_table_any(&http->streams));)
		remove_stream(parse, stream);
	id_table_fini(parse, &http->streams);
	for (unsigned i = 0; i < COUNT_OF(http->sides); i++) {
		kept_clear(parse, &http->sides[i].held);
		if (http->sides[i].table)
			nghttp2_hd_inflate_del(http->sides[i].table);
	}
}

/* The request that asked for the upgrade is also that of stream 1 (RFC 7540 3.2). */
static void http2_inherit(struct parse *parse, void *legacy)
{
	enum { UPGRADED_STREAM = 1 };
	struct http_message *asked = legacy;
	const struct head *head = &asked->head;
	struct http_message *request =
		parse->state ? message_of(parse, UPGRADED_STREAM, TO_SERVER, true) : NULL;

	if (request) {
		head_add(parse, &request->head, SPAN(":method"), head_word(head, WORD_METHOD));
		head_add(parse, &request->head, SPAN(":path"), head_word(head, WORD_TARGET));
		for (const struct header *header = head_headers(head);
		     header < head_headers(head) + head->index.count; header++)
			head_add(parse, &request->head,
				 header->kind == HEADER_HOST ? SPAN(":authority")
							     : head_span(head, header->name),
				 head_span(head, header->value));
		end_stream(parse, UPGRADED_STREAM, TO_SERVER, false);
	}
	http_message_release(parse, asked);
}

/* A server may speak first, with its SETTINGS frame (RFC 9113 3.4). */
static enum probe probe_settings(struct span bytes)
{
	enum { LENGTH_LOW = 2, SETTING_LEN = 6 };
	static const uint8_t header[FRAME_HEADER_LEN] = { [3] = FRAME_SETTINGS };

	for (size_t i = 0; i < min_u64(bytes.len, sizeof header); i++)
		if (i == LENGTH_LOW ? bytes.data[i] % SETTING_LEN : bytes.data[i] != header[i])
			return PROBE_NO;
	return bytes.len < sizeof header ? PROBE_MORE : PROBE_YES;
}

static enum probe http2_probe(const struct parse *parse, struct span bytes)
{
	static const char *const preface[] = { "PRI * HTTP/2.0\r\n", NULL };
	enum probe answer = text_probe(bytes, preface);
	if (parse->direction == TO_SERVER)
		return answer;
	return answer == PROBE_YES && parse->midstream ? PROBE_REVERSED : probe_settings(bytes);
}

const struct protocol http2_protocol = {
	.name = "http2",
	.rule_names = "http http2",
	.transports = ON_TCP,
	.fields = http_fields,
	.field_count = HTTP2_FIELDS,
	.record = &http2_record,
	.events = http2_events,
	.event_count = HTTP2_EVENTS,
	.state_size = sizeof(struct http2),
	.probe = http2_probe,
	.parse = http2_parse,
	.gap = http2_gap,
	.finish = http2_finish,
	.inherit = http2_inherit,
	.restate = http_restate,
};
