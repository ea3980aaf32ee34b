/* The anomalies that can be read off a head. */
#include "protocol/http/message.h"

#define IF(condition, id) ((condition) ? EVENT_BIT(id) : 0)

enum { MAX_LABEL = 63 };

static uint64_t audit_lines(const struct http_message *message)
{
	unsigned oddities = message->head.index.oddities;
	uint64_t found = 0;
	if (oddities & HEAD_NO_COLON)
		found |= HTTP_EVENT(message, request_field_missing_colon, response_field_missing_colon);
	if (oddities & (HEAD_NO_COLON | HEAD_BAD_NAME))
		found |= HTTP_EVENT(message, request_header_invalid, response_header_invalid);
	if (oddities & HEAD_BAD_FOLD)
		found |= HTTP_EVENT(message, invalid_request_field_folding, invalid_response_field_folding);
	if (oddities & HEAD_REPETITION)
		found |= HTTP_EVENT(message, request_header_repetition, response_header_repetition);
	if (oddities & HEAD_TOO_LONG)
		found |= HTTP_EVENT(message, request_field_too_long, response_field_too_long);
	if (oddities & HEAD_TOO_MANY)
		found |= HTTP_EVENT(message, request_too_many_headers, response_too_many_headers);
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
			return HTTP_EVENT(message, duplicate_content_length_field_in_request,
					  duplicate_content_length_field_in_response);
	if (http_content_length(message, &length))
		return 0;
	return HTTP_EVENT(message, invalid_content_length_field_in_request,
			  invalid_content_length_field_in_response);
}

static uint64_t audit_transfer(const struct http_message *message)
{
	if (!head_find(&message->head, HEADER_TRANSFER_ENCODING))
		return 0;
	if (!http_is_chunked(message))
		return HTTP_EVENT(message, invalid_transfer_encoding_value_in_request,
				  invalid_transfer_encoding_value_in_response);
	bool is_old = !span_equal(http_version(message), SPAN("HTTP/1.1"));
	if (http_is_request(message))
		return IF(is_old, http_invalid_transfer_encoding_value_in_request);
	struct span value = head_first_value(&message->head, HEADER_TRANSFER_ENCODING);
	return IF(is_old, http_response_chunked_old_proto) |
	       IF(!span_equal_nocase(value, SPAN("chunked")), http_response_abnormal_transfer_encoding);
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
	uint64_t found = has_header ? IF(!is_valid(header), http_request_header_host_invalid)
				    : IF(span_equal(http_version(request), SPAN("HTTP/1.1")),
					 http_missing_host_header);
	if (!in_target.len)
		return found | IF(port_of(header) && port_of(header) != parse->port[TO_CLIENT],
				  http_request_server_port_tcp_port_mismatch);

	struct authority target = uri_split_authority(in_target);
	bool differs = !span_equal_nocase(target.host, header.host) ||
		       (target.has_port && header.has_port && port_of(target) != port_of(header));
	return found | IF(!is_valid(target), http_request_uri_host_invalid) |
	       IF(has_header && differs, http_host_header_ambiguous);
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

	return IF(after_method.len && *after_method.data != ' ', http_method_delim_non_compliant) |
	       IF(text_has(target, '\t'), http_uri_delim_non_compliant) |
	       IF(is_double_encoded(target), http_double_encoded_uri) |
	       IF(!words[WORD_REQUEST_VERSION].len && head->index.count, http_request_line_missing_protocol);
}

static uint64_t audit_authorization(const struct head *head)
{
	static const char *const schemes[] = { "basic", "digest", "bearer", NULL };
	return IF(head_find(head, HEADER_AUTHORIZATION) &&
			  text_probe(head_first_value(head, HEADER_AUTHORIZATION), schemes) != PROBE_YES,
		  http_request_auth_unrecognized);
}

static uint64_t audit_response(const struct http_message *response)
{
	struct span version = http_version(response);
	struct span type = head_first_value(&response->head, HEADER_CONTENT_TYPE);
	bool is_known = span_equal(version, SPAN("HTTP/1.1")) || span_equal(version, SPAN("HTTP/1.0"));

	return IF(!is_known, http_response_invalid_protocol) |
	       IF(http_status(response) < STATUS_CONTINUE, http_response_invalid_status) |
	       IF(span_starts_nocase(type, SPAN("multipart/byteranges")), http_response_multipart_byteranges);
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
		return audit_http2(&message->head);
	uint64_t found = audit_lines(message) | audit_length(message) | audit_transfer(message);
	if (!http_is_request(message))
		return found | audit_response(message);
	return found | audit_request_line(&message->head) | audit_host(parse, message) |
	       audit_authorization(&message->head);
}
