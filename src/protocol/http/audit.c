/* The anomalies that can be read off a head. */
#include "protocol/http/message.h"

#define IF(condition, id) ((condition) ? EVENT_BIT(id) : 0)

enum { MAX_LABEL = 63, MAX_FILE_NAME = 4096 };
/* Where Suricata gives up on a header. weir reads longer ones, and reports them too. */
enum { LONG_HEADER = 18 * 1024 };

static bool has_long_header(const struct head *head)
{
	for (size_t i = 0; head->text.len > LONG_HEADER && i < head->index.count; i++)
		if (head_headers(head)[i].value.len > LONG_HEADER)
			return true;
	return head->index.line.len > LONG_HEADER;
}

static uint64_t audit_lines(const struct http_message *message)
{
	unsigned oddities = message->head.index.oddities;
	uint64_t found = 0;
	if (oddities & HEAD_NO_COLON)
		found |= HTTP_EVENT(message, REQUEST_FIELD_MISSING_COLON, RESPONSE_FIELD_MISSING_COLON);
	if (oddities & (HEAD_NO_COLON | HEAD_BAD_NAME))
		found |= HTTP_EVENT(message, REQUEST_HEADER_INVALID, RESPONSE_HEADER_INVALID);
	if (oddities & HEAD_BAD_FOLD)
		found |= HTTP_EVENT(message, INVALID_REQUEST_FIELD_FOLDING, INVALID_RESPONSE_FIELD_FOLDING);
	if (oddities & HEAD_REPETITION)
		found |= HTTP_EVENT(message, REQUEST_HEADER_REPETITION, RESPONSE_HEADER_REPETITION);
	if (oddities & HEAD_TOO_LONG || has_long_header(&message->head))
		found |= HTTP_EVENT(message, REQUEST_FIELD_TOO_LONG, RESPONSE_FIELD_TOO_LONG);
	if (oddities & HEAD_TOO_MANY)
		found |= HTTP_EVENT(message, REQUEST_TOO_MANY_HEADERS, RESPONSE_TOO_MANY_HEADERS);
	return found;
}

static uint64_t audit_length(const struct http_message *message)
{
	const struct head *head = &message->head;
	const struct header *first = head_find(head, HEADER_CONTENT_LENGTH);
	uint64_t length;

	if (!first)
		return 0;
	for (const struct header *other = first; (other = head_link(head, other->next_same));)
		if (!span_equal(head_span(head, first->value), head_span(head, other->value)))
			return HTTP_EVENT(message, DUPLICATE_CONTENT_LENGTH_FIELD_IN_REQUEST,
					  DUPLICATE_CONTENT_LENGTH_FIELD_IN_RESPONSE);
	if (http_content_length(message, &length))
		return 0;
	return HTTP_EVENT(message, INVALID_CONTENT_LENGTH_FIELD_IN_REQUEST,
			  INVALID_CONTENT_LENGTH_FIELD_IN_RESPONSE);
}

static uint64_t audit_transfer(const struct http_message *message)
{
	if (!head_find(&message->head, HEADER_TRANSFER_ENCODING))
		return 0;
	if (!http_is_chunked(message))
		return HTTP_EVENT(message, INVALID_TRANSFER_ENCODING_VALUE_IN_REQUEST,
				  INVALID_TRANSFER_ENCODING_VALUE_IN_RESPONSE);
	bool is_old = !span_equal(http_version(message), SPAN("HTTP/1.1"));
	if (http_is_request(message))
		return IF(is_old, http_INVALID_TRANSFER_ENCODING_VALUE_IN_REQUEST);
	struct span value = head_first_value(&message->head, HEADER_TRANSFER_ENCODING);
	return IF(is_old, http_RESPONSE_CHUNKED_OLD_PROTO) |
	       IF(!span_equal_nocase(value, SPAN("chunked")), http_RESPONSE_ABNORMAL_TRANSFER_ENCODING);
}

static bool is_host_name(struct span host)
{
	size_t label = 0;
	if (span_starts(host, SPAN("[")))
		return text_ends_with(host, ']');
	for (size_t i = 0; i < host.len; i++) {
		uint8_t c = host.data[i];
		if (c == '.' ? !label : !text_is_letter(c) && !text_is_digit(c) && c != '-' && c != '_')
			return false;
		label = c == '.' ? 0 : label + 1;
		if (label > MAX_LABEL)
			return false;
	}
	return host.len;
}

/* 0 if there is none, or it is no port. */
static unsigned port_of(struct authority authority)
{
	uint64_t port;
	bool is_number = text_take_number(&authority.port, &port) && !authority.port.len;
	return is_number && port <= UINT16_MAX ? (unsigned)port : 0;
}

static bool is_valid(struct authority authority)
{
	return is_host_name(authority.host) && (!authority.has_port || port_of(authority));
}

static uint64_t audit_host(const struct parse *parse, const struct http_message *request)
{
	bool has_header = head_find(&request->head, HEADER_HOST);
	struct authority header = uri_split_authority(head_first_value(&request->head, HEADER_HOST));
	struct span in_target = http_target_authority(request);
	uint64_t found = has_header ? IF(!is_valid(header), http_REQUEST_HEADER_HOST_INVALID)
				    : IF(span_equal(http_version(request), SPAN("HTTP/1.1")),
					 http_MISSING_HOST_HEADER);
	if (!in_target.len)
		return found | IF(port_of(header) && port_of(header) != parse->port[TO_CLIENT],
				  http_REQUEST_SERVER_PORT_TCP_PORT_MISMATCH);

	struct authority target = uri_split_authority(in_target);
	bool differs = !span_equal_nocase(target.host, header.host) ||
		       (target.has_port && header.has_port && port_of(target) != port_of(header));
	return found | IF(!is_valid(target), http_REQUEST_URI_HOST_INVALID) |
	       IF(target.has_port && !port_of(target), http_INVALID_AUTHORITY_PORT) |
	       IF(has_header && differs, http_HOST_HEADER_AMBIGUOUS);
}

static bool is_double_encoded(struct span target)
{
	while (span_take_until(&target, '%'), target.len)
		if (target.len >= 4 && span_starts(target, SPAN("25")) && text_hex(target.data[2]) >= 0 &&
		    text_hex(target.data[3]) >= 0)
			return true;
	return false;
}

static uint64_t audit_request_line(const struct head *head)
{
	const struct slice *words = head->index.words;
	struct span after_method =
		head_between(head, words[WORD_METHOD].at + words[WORD_METHOD].len, words[WORD_TARGET].at);
	struct span target = head_word(head, WORD_TARGET);

	return IF(after_method.len && *after_method.data != ' ', http_METHOD_DELIM_NON_COMPLIANT) |
	       IF(!target.len, http_REQUEST_LINE_INVALID) |
	       IF(text_has(target, '\t'), http_URI_DELIM_NON_COMPLIANT) |
	       IF(is_double_encoded(target), http_DOUBLE_ENCODED_URI) |
	       IF(!words[WORD_REQUEST_VERSION].len && head->index.count, http_REQUEST_LINE_MISSING_PROTOCOL);
}

static uint64_t audit_authorization(const struct head *head)
{
	static const char *const schemes[] = { "basic", "digest", "bearer", NULL };
	return IF(head_find(head, HEADER_AUTHORIZATION) &&
			  text_probe(head_first_value(head, HEADER_AUTHORIZATION), schemes) != PROBE_YES,
		  http_REQUEST_AUTH_UNRECOGNIZED);
}

static bool has_bad_range(const struct http_message *response)
{
	const struct span value = http_header_named(response, SPAN("content-range"));
	struct content_range range;
	return value.data && (!http_content_range(value, &range) || range.start > range.end ||
			      (range.has_range && range.has_size && range.end >= range.size));
}

static uint64_t audit_content(const struct http_message *message)
{
	const struct span type = head_first_value(&message->head, HEADER_CONTENT_TYPE);
	struct span value;
	return IF(http_is_request(message) && span_starts_nocase(type, SPAN("multipart/form-data")) &&
			  !text_parameter(type, SPAN("boundary"), &value),
		  http_MULTIPART_GENERIC_ERROR) |
	       IF(file_disposition_name(head_first_value(&message->head, HEADER_CONTENT_DISPOSITION),
					&value) &&
			  value.len > MAX_FILE_NAME,
		  http_FILE_NAME_TOO_LONG);
}

static uint64_t audit_response(const struct http_message *response)
{
	struct span version = http_version(response);
	struct span type = head_first_value(&response->head, HEADER_CONTENT_TYPE);
	bool is_known = span_equal(version, SPAN("HTTP/1.1")) || span_equal(version, SPAN("HTTP/1.0"));

	return IF(!is_known, http_RESPONSE_INVALID_PROTOCOL) |
	       IF(has_bad_range(response), http_RANGE_INVALID) |
	       IF(http_status(response) < STATUS_CONTINUE, http_RESPONSE_INVALID_STATUS) |
	       IF(span_starts_nocase(type, SPAN("multipart/byteranges")), http_RESPONSE_MULTIPART_BYTERANGES);
}

static uint64_t audit_http2(const struct head *head)
{
	struct span authority = head_first_value(head, HEADER_AUTHORITY),
		    host = head_first_value(head, HEADER_HOST);
	return IF(text_has(authority, '@'), http2_userinfo_in_uri) |
	       IF(authority.len && host.len && !span_equal_nocase(authority, host),
		  http2_authority_host_mismatch);
}

uint64_t http_audit(const struct parse *parse, const struct http_message *message)
{
	if (message->is_http2)
		return audit_http2(&message->head) | IF(has_bad_range(message), http2_invalid_range);
	uint64_t found = audit_lines(message) | audit_length(message) | audit_transfer(message) |
			 audit_content(message);
	if (!http_is_request(message))
		return found | audit_response(message);
	return found | audit_request_line(&message->head) | audit_host(parse, message) |
	       audit_authorization(&message->head);
}
