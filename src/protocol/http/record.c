/* The `http` record: a request and its response. */
#include "base/json.h"
#include "protocol/http/frame.h"
#include "protocol/http/message.h"

enum { OPTION_EXTENDED, OPTION_CUSTOM, OPTION_ALL_HEADERS };

static const struct record_option http1_options[] = {
	[OPTION_EXTENDED] = { "extended", "no", "the method, version, status, referer and length",
			      .main_preset = "yes", .is_on_in_alerts = true },
	[OPTION_CUSTOM] = { "custom", "", "the headers to list, as in `accept,cookie`" },
	[OPTION_ALL_HEADERS] = { "dump-all-headers", "none", "list every header of these messages",
				 .choices = "none,request,response,both" },
};

static const struct record_option http2_options[] = {
	[OPTION_EXTENDED] = { "extended", "yes", "the method, version, status, referer and length" },
	[OPTION_CUSTOM] = { "custom", "", "the headers to list, as in `accept,cookie`" },
	[OPTION_ALL_HEADERS] = { "dump-all-headers", "both", "list every header of these messages",
				 .choices = "none,request,response,both", .main_preset = "none" },
};

/* Both messages' together leave room in a record for its other values. */
enum { MAX_LISTED_BYTES = 24 * 1024 };

enum { PART_DIRECTION, PART_TEXT, PART_INDEX, PARTS };

static struct span slice_of(struct span text, struct slice slice)
{
	return span_part(text, slice.at, slice.len);
}

static bool write_headers(struct text *out, const struct span *parts, const struct record_options *options)
{
	const bool is_request = *parts[PART_DIRECTION].data == TO_SERVER;
	const char *all = options->text[OPTION_ALL_HEADERS];
	const bool lists_all = record_list_has(all, SPAN("both")) ||
			       record_list_has(all, is_request ? SPAN("request") : SPAN("response"));
	const struct header *headers = (const struct header *)parts[PART_INDEX].data;
	bool is_open = false;

	for (size_t i = 0; i < parts[PART_INDEX].len / sizeof *headers; i++) {
		const struct span name = slice_of(parts[PART_TEXT], headers[i].name);
		if (!name.data || !(lists_all || record_list_has(options->text[OPTION_CUSTOM], name)))
			continue;
		if (!is_open)
			json_open(out, is_request ? "request_headers" : "response_headers", '[');
		is_open = true;
		json_open(out, NULL, '{');
		json_put_bytes(out, "name", name);
		json_put_bytes(out, "value", slice_of(parts[PART_TEXT], headers[i].value));
		json_close(out, '}');
	}
	if (is_open)
		json_close(out, ']');
	return true;
}

static void add_headers(struct record *record, const struct http_message *message)
{
	enum { MAX_LISTED = 256 };
	if (!message || !(record->options & (BIT(OPTION_CUSTOM) | BIT(OPTION_ALL_HEADERS))))
		return;
	const struct head *head = &message->head;
	const struct span parts[PARTS] = {
		[PART_DIRECTION] = { &message->base.direction, 1 },
		[PART_TEXT] = span_part(head->text, 0, MAX_LISTED_BYTES),
		[PART_INDEX] = { (const uint8_t *)head_headers(head),
				 min_u64(head->index.count, MAX_LISTED) * sizeof(struct header) },
	};
	record_defer(record, write_headers, parts, PARTS);
}

static void add_field(struct parse *parse, struct record *record, const char *key,
		      const struct http_message *message, unsigned field)
{
	struct span value;
	if (message && http_get_suricata(parse, message, &(struct field_request){ field }, &value))
		record_text(record, key, value);
}

static void add_request(struct parse *parse, struct record *record, const struct http_message *request)
{
	const struct span in_target = http_target_authority(request);
	struct authority authority = uri_split_authority(
		in_target.len ? in_target
			      : head_first_value(&request->head,
						 request->is_http2 ? HEADER_AUTHORITY : HEADER_HOST));
	uint64_t port;

	add_field(parse, record, "hostname", request, HTTP_HOST);
	if (text_take_number(&authority.port, &port) && port <= UINT16_MAX)
		record_number(record, "http_port", port);
	add_field(parse, record, "url", request, HTTP_RAW_URI);
	add_field(parse, record, "http_user_agent", request, HTTP_USER_AGENT);
	record_text(record, "xff", http_header_named(request, SPAN("x-forwarded-for")));
}

static void add_response(struct record *record, const struct http_message *response)
{
	struct span type = head_first_value(&response->head, HEADER_CONTENT_TYPE);
	const struct span range = http_header_named(response, SPAN("content-range"));
	struct content_range parts;

	if (type.len)
		record_text(record, "http_content_type", span_take_until(&type, ';'));
	record_text(record, "content_range.raw", range);
	if (!range.data || !http_content_range(range, &parts))
		return;
	if (parts.has_range) {
		record_number(record, "content_range.start", parts.start);
		record_number(record, "content_range.end", parts.end);
	}
	if (parts.has_size)
		record_number(record, "content_range.size", parts.size);
}

static void add_extended(struct parse *parse, struct record *record, const struct http_message *request,
			 const struct http_message *response)
{
	add_field(parse, record, "http_refer", request, HTTP_REFERER);
	add_field(parse, record, "http_method", request, HTTP_METHOD);
	add_field(parse, record, "protocol", request ? request : response, HTTP_PROTOCOL);
	if (response && http_status(response))
		record_number(record, "status", http_status(response));
	else
		add_field(parse, record, "status_string", response, HTTP_STATUS);
	add_field(parse, record, "redirect", response, HTTP_LOCATION);
	record_number(record, "length", response ? response->body_len : 0);
}

static void describe(struct parse *parse, struct message *base, struct record *record)
{
	if (base->get == frame_get) {
		frame_describe(base, record);
		return;
	}
	const struct http_message *message = CONTAINER_OF(base, struct http_message, base);
	const struct http_message *request = http_request_of(message);
	const struct http_message *response = http_is_request(message) ? NULL : message;

	record->tx_id = (request ? request : message)->number;
	if (request && parse->records.proxy_header)
		record_proxied_for(record, http_header_named(request, span_of(parse->records.proxy_header)));
	record_open(record, "http");
	if (request)
		add_request(parse, record, request);
	if (response)
		add_response(record, response);
	if (record_if(record, OPTION_EXTENDED)) {
		add_extended(parse, record, request, response);
		record_close(record);
	}
	add_headers(record, request);
	add_headers(record, response);
	if (message->is_http2) {
		record_string(record, "version", "2");
		record_number(record, "http2.stream_id", message->stream_id);
	}
	record_close(record);
}

const struct record_type http1_record = {
	"http",
	.help = "a final response ends, or a request is left unanswered",
	.describe = describe,
	.options = http1_options,
	.option_count = COUNT_OF(http1_options),
};

const struct record_type http2_record = {
	"http2",
	.event_type = "http",
	.help = "the same as `http`, which turns it on too; and each SETTINGS and GOAWAY frame",
	.describe = describe,
	.options = http2_options,
	.option_count = COUNT_OF(http2_options),
};
