/* A body's way to the rules: inflated, then offered as each buffer that some rule reads. */
#include "protocol/coding/inflate.h"
#include "protocol/http/message.h"
#include "protocol/http/ranges.h"
#include "protocol/mail/mime.h"
#include "protocol/worker.h"

enum { UNESCAPE_PIECE = 8192, NARROW_PIECE = 8192 };

#define REQUEST_BODY_FIELDS (BIT(HTTP_REQUEST_BODY) | BIT(SNORT_CLIENT_BODY))

struct codings {
	enum coding list[MAX_INFLATE_LAYERS];
	unsigned count;
	bool has_unknown, has_obsolete, has_too_many;
};

static NEVER_INLINE void write_unescaped(struct parse *parse, struct http_message *message, struct span bytes)
{
	if (unescaper_is_idle(&message->unescaper) && !text_has(bytes, '%')) {
		file_stream_field(parse, &message->base, SNORT_CLIENT_BODY, bytes);
		return;
	}
	while (bytes.len) {
		uint8_t room[UNESCAPE_PIECE + MAX_UNESCAPER_HOLDS];
		struct builder out = { room, 0 };
		unescaper_write(&message->unescaper, text_take(&bytes, UNESCAPE_PIECE), &out);
		file_stream_field(parse, &message->base, SNORT_CLIENT_BODY, builder_span(&out));
	}
}

static NEVER_INLINE void write_wide_file(struct parse *parse, struct http_message *message, struct span bytes)
{
	struct narrower *narrower = &message->narrower;
	uint8_t room[CHARSET_SNIFF_LEN + NARROW_PIECE];
	struct builder out = { room, 0 };
	struct span rest = bytes;
	const bool holds_none = !narrower->held_len;

	file_write_as_sent(parse, &message->base, &message->file, bytes);
	if (narrower->is_sniffing)
		narrower_sniff(narrower, &rest, &out);
	if (narrower_is_idle(narrower)) {
		if (!holds_none)
			file_stream_field(parse, &message->base, SNORT_FILE_DATA, builder_span(&out));
		file_stream_field(parse, &message->base, SNORT_FILE_DATA, holds_none ? bytes : rest);
		return;
	}
	for (; rest.len || out.len; out.len = 0) {
		narrower_write(narrower, text_take(&rest, NARROW_PIECE), &out);
		file_stream_field(parse, &message->base, SNORT_FILE_DATA, builder_span(&out));
	}
}

static NEVER_INLINE void end_wide_file(struct parse *parse, struct http_message *message)
{
	uint8_t room[CHARSET_SNIFF_LEN];
	struct builder out = { room, 0 };
	narrower_flush(&message->narrower, &out);
	file_stream_field(parse, &message->base, SNORT_FILE_DATA, builder_span(&out));
}

static ALWAYS_INLINE void write_decoded(struct parse *parse, void *user, struct span bytes)
{
	struct http_message *message = user;
	if (http_is_request(message)) {
		file_stream_field(parse, &message->base, HTTP_REQUEST_BODY, bytes);
		if (parse_wants(parse, BIT(SNORT_CLIENT_BODY)))
			write_unescaped(parse, message, bytes);
	}
	file_stream_field(parse, &message->base, SNORT_RAW_BODY, bytes);
	if (message->form)
		mime_write(parse, message->form, bytes);
	else if (UNLIKELY(!narrower_is_idle(&message->narrower)))
		write_wide_file(parse, message, bytes);
	else if (message->body_is_file)
		file_write(parse, &message->base, &message->file, bytes);
}

static void add_coding(struct codings *codings, struct span name)
{
	static const char *const names[][3] = {
		[CODING_GZIP] = { "gzip", "x-gzip" },
		[CODING_DEFLATE] = { "deflate", "x-deflate" },
		[CODING_BROTLI] = { "br" },
		[CODING_ZSTD] = { "zstd" },
	};
	static const char *const plain[] = { "identity", "chunked", "none", NULL };
	/* Some clients still decode these. A name that none knows leaves the body as it is. */
	static const char *const obsolete[] = { "compress", "x-compress", "lzma", NULL };
	enum coding coding = 0;

	while (coding < COUNT_OF(names) && !text_is_one_of(name, names[coding]))
		coding++;
	if (coding == COUNT_OF(names)) {
		codings->has_unknown |= name.len && !text_is_one_of(name, plain);
		codings->has_obsolete |= text_is_one_of(name, obsolete);
	} else if (codings->count == MAX_INFLATE_LAYERS) {
		codings->has_too_many = true;
	} else {
		codings->list[codings->count++] = coding;
	}
}

static void add_codings(struct codings *codings, const struct head *head, enum header_kind kind)
{
	for (const struct header *header = head_find(head, kind); header;
	     header = head_link(head, header->next_same))
		for (struct span list = head_span(head, header->value); list.len;)
			for (struct span item = span_take_until(&list, ','); item.len;)
				add_coding(codings, text_take_word(&item));
}

static void begin_inflation(struct parse *parse, struct http_message *message)
{
	enum { MAX_USUAL_LAYERS = 2 };
	struct codings codings = { 0 };

	add_codings(&codings, &message->head, HEADER_CONTENT_ENCODING);
	add_codings(&codings, &message->head, HEADER_TRANSFER_ENCODING);
	if (codings.has_unknown) {
		COUNT(parse->counters, http_unknown_coding);
		http_message_report(parse, message,
				    message->is_http2 ? 0 : EVENT_BIT(http_ABNORMAL_CE_HEADER));
	}
	if (codings.has_obsolete)
		parse_meet_limit(parse, LIMIT_http_undecodable);
	if (codings.has_too_many)
		parse_meet_limit(parse, LIMIT_http_codings);
	if (codings.count > MAX_USUAL_LAYERS && !message->is_http2)
		http_message_report(parse, message, EVENT_BIT(http_TOO_MANY_ENCODING_LAYERS));
	if (codings.count)
		message->inflation =
			inflation_create(parse, codings.list, codings.count, write_decoded, message);
}

static void begin_decoding(struct parse *parse, struct http_message *message)
{
	const bool is_request = http_is_request(message);
	const uint64_t readers =
		BIT(SNORT_RAW_BODY) | BIT(HTTP_EVENTS) | (is_request ? REQUEST_BODY_FIELDS : 0);

	message->has_body = true;
	if (!parse_wants_files(parse) && !parse_wants(parse, readers) && !parse->records.has_anomalies)
		return;
	message->file.is_hidden = parse_files_are_for_trial(parse, readers) && !parse->records.has_anomalies;
	begin_inflation(parse, message);
	message->body_is_file = !is_request || http_is_upload(message);
	if (!is_request && parse_wants(parse, BIT(SNORT_FILE_DATA)))
		narrower_init(&message->narrower, head_first_value(&message->head, HEADER_CONTENT_TYPE));
	if (is_request && parse_wants_files(parse))
		message->form = mime_create_form(parse, &message->base, &message->file,
						 head_first_value(&message->head, HEADER_CONTENT_TYPE));
	message->file.has_late_end = !message->form && (message->is_http2 || message->inflation ||
							head_find(&message->head, HEADER_TRANSFER_ENCODING) ||
							!head_find(&message->head, HEADER_CONTENT_LENGTH));
}

static NEVER_INLINE void begin_body(struct parse *parse, struct http_message *message)
{
	begin_decoding(parse, message);
	if (message->body_is_file && !http_is_request(message) &&
	    (message->range = http_range_begin(parse, message)))
		message->file.range = message->range->bounds;
}

static ALWAYS_INLINE void decode(struct parse *parse, struct http_message *message, struct span bytes)
{
	if (!message->inflation) {
		write_decoded(parse, message, bytes);
		return;
	}
	unsigned faults = inflation_write(parse, message->inflation, bytes);
	if (faults & INFLATE_CORRUPT)
		http_message_report(parse, message,
				    message->is_http2 ? EVENT_BIT(http2_failed_decompression)
						      : EVENT_BIT(http_GZIP_DECOMPRESSION_FAILED));
	if (faults & INFLATE_BOMB)
		http_message_report(parse, message,
				    message->is_http2 ? EVENT_BIT(http2_compression_bomb)
						      : EVENT_BIT(http_COMPRESSION_BOMB));
}

/* The whole file follows its last range at once, so that a rule on it withholds that range's last segment. */
static NEVER_INLINE void keep_range(struct parse *parse, struct http_message *response, struct span bytes)
{
	struct file_parts whole;
	if (!http_range_add(parse, response->range, bytes, &whole))
		return;
	http_body_end(parse, response);
	begin_decoding(parse, response);
	for (; whole.first; file_parts_drop_first(parse, &whole))
		decode(parse, response, file_part_bytes(whole.first));
	http_body_end(parse, response);
}

ALWAYS_INLINE void http_body_write(struct parse *parse, struct http_message *message, struct span bytes)
{
	if (!bytes.len)
		return;
	if (!message->has_body)
		begin_body(parse, message);
	message->body_len += bytes.len;
	decode(parse, message, bytes);
	if (UNLIKELY(message->range))
		keep_range(parse, message, bytes);
}

ALWAYS_INLINE bool http_body_is_plain(const struct parse *parse, const struct http_message *message)
{
	return message->has_body && !message->inflation && !message->form && !message->range &&
	       narrower_is_idle(&message->narrower) &&
	       !(http_is_request(message) && parse_wants(parse, BIT(SNORT_CLIENT_BODY)));
}

static void end_inflation(struct parse *parse, struct http_message *message)
{
	if (message->inflation)
		inflation_finish(parse, message->inflation);
	message->inflation = NULL;
}

void http_body_gap(struct parse *parse, struct http_message *message, uint64_t len)
{
	if (!message->has_body)
		begin_body(parse, message);
	if (message->range)
		message->range->next += len;
	if (message->body_is_file && !message->form)
		file_gap(parse, &message->base, &message->file, len);
	else
		message->file.has_gap = true;
	end_inflation(parse, message);
}

void http_body_close(struct parse *parse, struct http_message *response)
{
	end_wide_file(parse, response);
	file_close(parse, &response->base, &response->file);
	message_stream_end(parse, &response->base, SNORT_RAW_BODY);
}

void http_body_end(struct parse *parse, struct http_message *message)
{
	uint8_t room[MAX_UNESCAPER_HOLDS];
	struct builder out = { room, 0 };

	if (!message->has_body)
		return;
	end_inflation(parse, message);
	if (UNLIKELY(message->narrower.held_len))
		end_wide_file(parse, message);
	unescaper_flush(&message->unescaper, &out);
	file_stream_field(parse, &message->base, SNORT_CLIENT_BODY, builder_span(&out));
	if (message->form)
		mime_finish(parse, message->form);
	file_close(parse, &message->base, &message->file);
	if (UNLIKELY(message->range)) {
		arena_free(parse->arena, message->range);
		message->range = NULL;
		message->file.range = NULL;
	}
}
