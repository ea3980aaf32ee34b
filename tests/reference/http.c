/* Parses whole, well-formed HTTP/1 streams into the buffers of docs/http-and-files.md. */
#include <ctype.h>
#include <zlib.h>

#include "reference/reference.h"

static uint64_t pool[1 << 21];
static size_t pool_used;

static void *take(size_t size)
{
	void *start = pool + pool_used;
	pool_used += size / sizeof *pool + 1;
	assert_true(pool_used <= COUNT_OF(pool));
	return start;
}

/* A buffer being written. */
static struct {
	size_t len;
	uint8_t data[MAX_STREAM];
	uint32_t needs[MAX_STREAM];
} draft;

static void put(uint8_t byte, size_t needs)
{
	assert_true(draft.len < MAX_STREAM);
	draft.needs[draft.len] = (uint32_t)needs;
	draft.data[draft.len++] = byte;
}

static struct content finish(void)
{
	size_t len = draft.len, size = len * sizeof *draft.needs;
	draft.len = 0;
	return (struct content){ memcpy(take(len), draft.data, len), len,
				 memcpy(take(size), draft.needs, size) };
}

static size_t number_in(struct content text, int base)
{
	char digits[16] = "";
	memcpy(digits, text.data, min_u64(text.len, sizeof digits - 1));
	return strtoul(digits, NULL, base);
}

static struct content unescape(struct content text)
{
	for (size_t at = 0; at < text.len; at++) {
		uint8_t byte = text.data[at];
		if (byte == '%') {
			byte = (uint8_t)number_in((struct content){ text.data + at + 1, 2 }, 16);
			at += 2;
		}
		put(byte, text.needs ? text.needs[at] : 0);
	}
	return finish();
}

static struct content lower_case(struct content text)
{
	for (size_t at = 0; at < text.len; at++)
		put((uint8_t)tolower(text.data[at]), 0);
	return finish();
}

/* A byte at a time, to learn how soon a receiver has each byte of the result. */
static struct content decompress(struct content packed)
{
	z_stream stream = { 0 };
	int result = inflateInit2(&stream, 32 + MAX_WBITS);
	for (size_t at = 0; at < packed.len; at++) {
		uint8_t byte = packed.data[at], out[4096];
		stream.next_in = &byte;
		stream.avail_in = 1;
		stream.next_out = out;
		stream.avail_out = sizeof out;
		result = inflate(&stream, Z_SYNC_FLUSH);
		for (const uint8_t *next = out; next < stream.next_out; next++)
			put(*next, packed.needs[at]);
	}
	assert_int_equal(result, Z_STREAM_END);
	inflateEnd(&stream);
	return finish();
}

/* Takes what comes before the separator, and the separator. */
static struct content take_until(struct content *text, const char *separator)
{
	const uint8_t *start = text->data, *end = memmem(start, text->len, separator, strlen(separator));
	assert_non_null(end);
	text->data = end + strlen(separator);
	text->len -= (size_t)(text->data - start);
	return (struct content){ start, (size_t)(end - start) };
}

static bool equals(struct content text, const char *string)
{
	return text.len == strlen(string) && !memcmp(text.data, string, text.len);
}

static struct content header(struct content headers, const char *name)
{
	while (headers.len) {
		struct content line = take_until(&headers, "\r\n");
		if (equals(take_until(&line, ": "), name))
			return line;
	}
	return (struct content){ NULL };
}

static void parse_head(struct content line, struct content headers, enum side side, struct content *buffers)
{
	headers.len += strlen("\r\n");
	buffers[RAW_HEADERS] = buffers[HEADERS] = headers;
	if (side == SERVER) {
		take_until(&line, " ");
		buffers[STATUS] = take_until(&line, " ");
		return;
	}
	buffers[METHOD] = take_until(&line, " ");
	buffers[RAW_URI] = take_until(&line, " ");
	buffers[URI] = unescape(buffers[RAW_URI]);
	buffers[SNORT_URI] = unescape(buffers[URI]);
	buffers[HOST] = lower_case(header(headers, "Host"));
	buffers[USER_AGENT] = header(headers, "User-Agent");
	buffers[COOKIE] = header(headers, "Cookie");
	if (buffers[COOKIE].data) /* it is the last header */
		buffers[HEADERS].len -= strlen("Cookie: \r\n") + buffers[COOKIE].len;
}

static void take_body_bytes(struct content *rest, size_t len, const struct bytes *stream)
{
	for (; len--; rest->len--, rest->data++)
		put(*rest->data, stream->len - rest->len + 1);
}

static void parse_message(struct content *rest, const struct bytes *stream, enum side side,
			  struct ref_message *message)
{
	struct content *buffers = message->buffers;
	*message = (struct ref_message){ 0 };
	struct content line = take_until(rest, "\r\n");
	message->line_end = stream->len - rest->len;
	parse_head(line, take_until(rest, "\r\n\r\n"), side, buffers);
	message->head_end = stream->len - rest->len;

	struct content length = header(buffers[RAW_HEADERS], "Content-Length");
	bool is_chunked = header(buffers[RAW_HEADERS], "Transfer-Encoding").data;
	bool ends_at_close = side == SERVER && !is_chunked && !length.data;
	for (size_t len = is_chunked; len; take_until(rest, "\r\n")) {
		len = number_in(take_until(rest, "\r\n"), 16);
		take_body_bytes(rest, len, stream);
	}
	take_body_bytes(rest, ends_at_close ? rest->len : length.data ? number_in(length, 10) : 0, stream);
	message->end = ends_at_close ? AT_CLOSE : stream->len - rest->len;

	struct content body = finish();
	message->last_data = is_chunked ? message->end - strlen("\r\n") : message->end;
	if (!body.len)
		return;
	if (header(buffers[RAW_HEADERS], "Content-Encoding").data)
		body = decompress(body);
	buffers[FILE_DATA] = buffers[SNORT_FILE_DATA] = buffers[RAW_BODY] = body;
	buffers[side == CLIENT ? REQUEST_BODY : RESPONSE_BODY] = body;
	if (side == CLIENT)
		buffers[CLIENT_BODY] = unescape(body);
}

void http_parse(const struct traffic *traffic, struct messages messages[MAX_FLOWS][SIDES])
{
	pool_used = 0;
	for (unsigned flow = 0; flow < traffic->flow_count; flow++) {
		for (enum side side = CLIENT; side < SIDES; side++) {
			const struct bytes *stream = &traffic->flows[flow].sent[side];
			struct content rest = { stream->data,
						traffic->flows[flow].kind == HTTP ? stream->len : 0 };
			struct messages *list = &messages[flow][side];
			*list = (struct messages){ 0, take(MAX_MESSAGES * sizeof *list->items) };
			while (rest.len) {
				assert_true(list->count < MAX_MESSAGES);
				parse_message(&rest, stream, side, &list->items[list->count++]);
			}
		}
	}
}
