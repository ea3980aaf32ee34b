/* The HTTP buffers in the forms that Suricata gives them. */
#include "protocol/http/message.h"

#define CRLF SPAN("\r\n")
#define JOINER SPAN(", ")

enum { MAX_LINE_GROWTH = 4 }; /* a tidied line gains at most ": " and CRLF */

enum { MAX_FRAME = 16 }; /* for what is added around the lines, such as " HTTP/2" */

static const uint8_t header_of_field[HTTP1_FIELDS] = {
	[HTTP_USER_AGENT] = HEADER_USER_AGENT,
	[HTTP_REFERER] = HEADER_REFERER,
	[HTTP_ACCEPT] = HEADER_ACCEPT,
	[HTTP_ACCEPT_ENCODING] = HEADER_ACCEPT_ENCODING,
	[HTTP_ACCEPT_LANGUAGE] = HEADER_ACCEPT_LANGUAGE,
	[HTTP_CONNECTION] = HEADER_CONNECTION,
	[HTTP_CONTENT_LENGTH] = HEADER_CONTENT_LENGTH,
	[HTTP_CONTENT_TYPE] = HEADER_CONTENT_TYPE,
	[HTTP_LOCATION] = HEADER_LOCATION,
	[HTTP_SERVER] = HEADER_SERVER,
};

static bool start_building(struct parse *parse, const struct head *head, struct builder *out)
{
	return builder_start(parse, head->text.len + head->index.count * MAX_LINE_GROWTH + MAX_FRAME, out);
}

static void add_header(const struct head *head, const struct header *header, struct builder *out)
{
	builder_add(out, head_span(head, header->name));
	builder_add(out, SPAN(": "));
	head_join(head, header, JOINER, out);
}

static void add_headers(const struct head *head, const struct header *left_out, struct builder *out)
{
	const struct header *headers = head_headers(head);
	for (unsigned i = 0; i < head->index.count; i++) {
		if (headers[i].is_repeat || &headers[i] == left_out)
			continue;
		add_header(head, &headers[i], out);
		builder_add(out, CRLF);
	}
}

static bool get_headers(struct parse *parse, const struct http_message *message, struct span *value)
{
	const struct head *head = &message->head;
	const struct header *cookie = head_find(head, http_cookie_kind(message));
	const struct head_index *index = &head->index;
	bool is_tidy = !(index->oddities & (HEAD_UNTIDY | HEAD_TOO_MANY));
	struct builder out;

	if (is_tidy && !cookie)
		return text_give(head_between(head, index->headers_at, index->lines_end), value);
	if (!start_building(parse, head, &out))
		return false;
	if (is_tidy) {
		builder_add(&out, head_between(head, index->headers_at, cookie->name.at));
		builder_add(&out, head_between(head, cookie->value.at + cookie->value.len + CRLF.len,
					       index->lines_end));
	} else {
		add_headers(head, cookie, &out);
	}
	return text_give(builder_span(&out), value);
}

static bool get_start(struct parse *parse, const struct head *head, struct span *value)
{
	const struct head_index *index = &head->index;
	struct builder out;

	if (index->count && !index->oddities && index->headers_at == index->line.len + CRLF.len &&
	    index->trailers_at == index->lines_end + CRLF.len)
		return text_give(head_between(head, 0, index->trailers_at), value);
	if (!index->line.len || !start_building(parse, head, &out))
		return false;
	builder_add(&out, head_span(head, index->line));
	builder_add(&out, CRLF);
	add_headers(head, NULL, &out);
	if (index->count)
		builder_add(&out, CRLF);
	return text_give(builder_span(&out), value);
}

static bool get_header_names(struct parse *parse, const struct head *head, struct span *value)
{
	const struct header *headers = head_headers(head);
	struct builder out;

	if (!head->index.count || !start_building(parse, head, &out))
		return false;
	builder_add(&out, CRLF);
	for (unsigned i = 0; i < head->index.count; i++) {
		if (!headers[i].is_repeat) {
			builder_add(&out, head_span(head, headers[i].name));
			builder_add(&out, CRLF);
		}
	}
	builder_add(&out, CRLF);
	return text_give(builder_span(&out), value);
}

/* HTTP/1 shows a name's values together, where it first came. A repeat's own place shows its own value. */
static bool get_one_header(struct parse *parse, const struct http_message *message, unsigned index,
			   struct span *value)
{
	const struct head *head = &message->head;
	struct builder out;

	if (index >= head->index.count)
		return false;
	struct header header = head_headers(head)[index];
	if (header.is_repeat || message->is_http2)
		header.next_same = 0;
	if (!(head->index.oddities & HEAD_UNTIDY))
		return text_give(head_between(head, header.name.at, header.value.at + header.value.len),
				 value);
	if (!builder_start(parse, header.name.len + MAX_LINE_GROWTH + head_joined_len(head, &header), &out))
		return false;
	add_header(head, &header, &out);
	return text_give(builder_span(&out), value);
}

static bool get_one_name(const struct head *head, unsigned index, struct span *value)
{
	if (index >= head->index.count)
		return false;
	*value = head_span(head, head_headers(head)[index].name);
	return true;
}

/* HTTP/2 has no start line, so one is made up from its pseudo-headers. */
static bool get_start_line(struct parse *parse, const struct http_message *message, struct span *value)
{
	const struct head *head = &message->head;
	struct builder out;

	if (!message->is_http2)
		return text_give(head_span(head, head->index.line), value);
	if (!start_building(parse, head, &out))
		return false;
	builder_add(&out, http_is_request(message) ? head_word(head, WORD_METHOD) : http_version(message));
	builder_put(&out, ' ');
	builder_add(&out, head_word(head, WORD_TARGET));
	builder_add(&out, http_is_request(message) ? SPAN(" HTTP/2\r\n") : CRLF);
	return text_give(builder_span(&out), value);
}

/* A host in the target overrides the header (RFC 9112 3.2.2). */
static bool get_raw_host(struct parse *parse, const struct http_message *request, struct span *value)
{
	const struct head *head = &request->head;
	struct span in_target = http_target_authority(request);
	const struct header *header = head_find(head, request->is_http2 ? HEADER_AUTHORITY : HEADER_HOST);

	if (in_target.len)
		return text_give(uri_split_authority(in_target).host, value);
	return head_value(parse, head, header ? header : head_find(head, HEADER_HOST), JOINER, value);
}

static bool get_host(struct parse *parse, const struct http_message *request, struct span *value)
{
	struct builder out;
	if (!get_raw_host(parse, request, value))
		return false;
	struct span host = uri_split_authority(*value).host;
	size_t lower = 0;
	while (lower < host.len && host.data[lower] == ascii_lower(host.data[lower]))
		lower++;
	if (lower == host.len)
		return text_give(host, value);
	if (!builder_start(parse, host.len, &out))
		return false;
	for (size_t i = 0; i < host.len; i++)
		builder_put(&out, ascii_lower(host.data[i]));
	return text_give(builder_span(&out), value);
}

static bool get_uri(struct parse *parse, const struct http_message *request, struct span *value)
{
	struct span target = head_word(&request->head, WORD_TARGET);
	return target.len && !http_method_is(request, SPAN("CONNECT")) && uri_suricata(parse, target, value);
}

bool http_get_suricata(struct parse *parse, const struct http_message *message,
		       const struct field_request *request, struct span *value)
{
	/* A response answers for its request too, so that its alerts can name the host and URL. */
	if (request->field >= HTTP_METHOD && request->field <= HTTP_REQUEST_HEADER)
		message = http_request_of(message);
	if (!message)
		return false;

	const struct head *head = &message->head;
	switch (request->field) {
	case HTTP_METHOD:
		return text_give(head_word(head, WORD_METHOD), value);
	case HTTP_URI:
		return get_uri(parse, message, value);
	case HTTP_RAW_URI:
		return text_give(head_word(head, WORD_TARGET), value);
	case HTTP_HOST:
		return get_host(parse, message, value);
	case HTTP_RAW_HOST:
		return get_raw_host(parse, message, value);
	case HTTP_PROTOCOL:
		return text_give(http_version(message), value);
	case HTTP_REQUEST_LINE:
	case HTTP_RESPONSE_LINE:
		return get_start_line(parse, message, value);
	case HTTP_STATUS:
		return !http_is_request(message) && text_give(head_word(head, WORD_STATUS), value);
	case HTTP_REASON:
		return text_give(head_word(head, WORD_REASON), value) || message->is_http2;
	case HTTP_START:
		return !message->is_http2 && get_start(parse, head, value);
	case HTTP_HEADER:
		return get_headers(parse, message, value);
	case HTTP_RAW_HEADER:
		return text_give(head_between(head, head->index.headers_at, head->text.len), value);
	case HTTP_HEADER_NAMES:
		return get_header_names(parse, head, value);
	case HTTP_REQUEST_HEADER:
	case HTTP_RESPONSE_HEADER:
		return get_one_header(parse, message, request->index, value);
	case HTTP_COOKIE:
		return head_value(parse, head, head_find(head, http_cookie_kind(message)), JOINER, value);
	case HTTP2_HEADER_NAME:
		return get_one_name(head, request->index, value);
	default:
		return request->field < HTTP1_FIELDS &&
		       head_value(parse, head, head_find(head, header_of_field[request->field]), JOINER,
				  value);
	}
}
