#include "protocol/http/message.h"

#include "protocol/mail/mime.h"
#include "protocol/worker.h"

/* A body that is no form takes its name from Content-Disposition, or else from the request's path. */
static bool get_file_name(struct parse *parse, const struct http_message *message, struct span *value)
{
	const struct http_message *request = http_request_of(message);
	if (message->form)
		return file_get(parse, &message->file, FILE_NAME, value);
	if (file_disposition_name(head_first_value(&message->head, HEADER_CONTENT_DISPOSITION), value))
		return true;
	return request && uri_suricata_path(parse, head_word(&request->head, WORD_TARGET), value) &&
	       value->len;
}

static bool get(struct parse *parse, struct message *base, const struct field_request *request,
		struct span *value)
{
	const struct http_message *message = CONTAINER_OF(base, struct http_message, base);
	switch (request->field) {
	case FILE_NAME:
		return get_file_name(parse, message, value);
	case FILE_SIZE:
	case FILE_MD5 ... FILE_STORE:
		return file_get(parse, &message->file, request->field, value);
	case HTTP_EVENTS:
		return event_field_get(parse, base, value);
	default:
		return request->field >= SNORT_STATUS && request->field < HTTP1_FIELDS
			       ? http_get_snort(parse, message, request, value)
			       : http_get_suricata(parse, message, request, value);
	}
}

struct http_message *http_message_begin(struct parse *parse, enum direction direction)
{
	struct http_message *message = parse_alloc(parse, sizeof *message);
	if (!message)
		return NULL;
	memset(message, 0, offsetof(struct http_message, head.few));
	message->users = 1;
	message_begin(parse, &message->base, direction, get);
	return message;
}

/* An exchange is logged once: by its final response, or else by its request. */
static void log_exchange(struct parse *parse, struct http_message *message)
{
	if (http_is_request(message)
		    ? message->is_logged || !(message->base.ready & BIT(HTTP_METHOD))
		    : http_status(message) < STATUS_OK && http_status(message) != STATUS_SWITCHING)
		return;
	if (message->request)
		message->request->is_logged = true;
	record_log(parse, &message->base);
}

void http_message_release(struct parse *parse, struct http_message *message)
{
	if (!message || --message->users)
		return;
	if (record_is_logged(parse))
		log_exchange(parse, message);
	http_message_release(parse, message->request);
	head_fini(parse, &message->head);
	arena_free(parse->arena, message);
}

void http_message_end(struct parse *parse, struct http_message *message)
{
	http_body_end(parse, message);
	file_note_end(parse, &message->base, &message->file);
	message_end(parse, &message->base);
	if (message->form)
		mime_destroy(parse, message->form);
	if (message->users > 1)
		head_keep(parse, &message->head);
	http_message_release(parse, message);
}

void http_message_report(struct parse *parse, struct http_message *message, uint64_t events)
{
	message_events(parse, &message->base, events);
}

void http_message_announce(struct parse *parse, struct http_message *message, uint64_t fields)
{
	if (parse_wants_events(parse, HTTP_EVENTS))
		fields |= message_note_events(parse, &message->base, http_audit(parse, message));
	message_fields(parse, &message->base, fields);
}

/* Suricata adds trailers to the headers; Snort keeps them apart. */
void http_message_announce_trailers(struct parse *parse, struct http_message *message)
{
	uint64_t fields = http_is_request(message) ? REQUEST_FIELDS : RESPONSE_FIELDS;
	if (message->head.index.lines_end > message->head.index.trailers_at)
		http_message_announce(parse, message,
				      (fields & SURICATA_HEADER_FIELDS) |
					      FIELD_RANGE(SNORT_TRAILER, SNORT_RAW_TRAILER));
}

unsigned http_status(const struct http_message *response)
{
	struct span word = head_word(&response->head, WORD_STATUS);
	uint64_t status;
	return text_take_number(&word, &status) && status <= MAX_STATUS ? (unsigned)status : 0;
}

struct span http_version(const struct http_message *message)
{
	if (message->is_http2)
		return SPAN("HTTP/2");
	return head_word(&message->head,
			 http_is_request(message) ? WORD_REQUEST_VERSION : WORD_RESPONSE_VERSION);
}

struct span http_target_authority(const struct http_message *request)
{
	struct span target = head_word(&request->head, WORD_TARGET);
	if (span_starts(target, SPAN("/")))
		return SPAN("");
	return http_method_is(request, SPAN("CONNECT")) ? target : uri_split(target).authority;
}

bool http_is_chunked(const struct http_message *message)
{
	const struct head *head = &message->head;
	for (const struct header *header = head_find(head, HEADER_TRANSFER_ENCODING); header;
	     header = head_link(head, header->next_same))
		if (text_contains_nocase(head_span(head, header->value), SPAN("chunked")))
			return true;
	return false;
}

static bool take_length(struct span *value, uint64_t *length)
{
	while (value->len && !text_is_digit(*value->data))
		span_take(value, 1);
	return text_take_number(value, length);
}

bool http_content_length(const struct http_message *message, uint64_t *length)
{
	struct span value = head_first_value(&message->head, HEADER_CONTENT_LENGTH);
	return take_length(&value, length);
}

bool http_has_other_length(const struct http_message *message, uint64_t length)
{
	const struct head *head = &message->head;
	uint64_t other;
	for (const struct header *header = head_find(head, HEADER_CONTENT_LENGTH);
	     (header = head_link(head, header->next_same));) {
		struct span value = head_span(head, header->value);
		if (take_length(&value, &other) && other != length)
			return true;
	}
	return false;
}

bool http_expects_continue(const struct http_message *request)
{
	const struct head *head = &request->head;
	for (const struct header *header = head_headers(head);
	     header < head_headers(head) + head->index.count; header++)
		if (span_equal_nocase(head_span(head, header->name), SPAN("expect")))
			return true;
	return false;
}

struct span http_header_named(const struct http_message *message, struct span name)
{
	const struct head *head = &message->head;
	for (const struct header *header = head_headers(head) + head->index.count;
	     header > head_headers(head);)
		if ((--header)->name.len == name.len &&
		    span_equal_nocase(head_span(head, header->name), name))
			return head_span(head, header->value);
	return (struct span){ 0 };
}

bool http_content_range(struct span value, struct content_range *range)
{
	*range = (struct content_range){ 0 };
	if (!span_equal_nocase(text_take_word(&value), SPAN("bytes")))
		return false;
	struct span part = span_take_until(&value, '/');
	range->has_range = text_take_number(&part, &range->start) &&
			   span_equal(text_take(&part, 1), SPAN("-")) &&
			   text_take_number(&part, &range->end) && !part.len;
	range->has_size = text_take_number(&value, &range->size) && !value.len;
	return (range->has_range || span_equal(part, SPAN("*"))) &&
	       (range->has_size || span_equal(value, SPAN("*")));
}
