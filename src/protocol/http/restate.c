/* A message as HTTP/1.1, with its decoded body, for a flow whose first bytes are no longer held. */
#include "protocol/http/message.h"
#include "protocol/value.h"

static bool frames_body(const struct header *header)
{
	return header->kind == HEADER_CONTENT_LENGTH || header->kind == HEADER_TRANSFER_ENCODING ||
	       header->kind == HEADER_CONTENT_ENCODING;
}

static void put_start_line(const struct http_message *message, struct builder *out)
{
	const struct head *head = &message->head;
	const struct span request[] = { head_word(head, WORD_METHOD), SPAN(" "), head_word(head, WORD_TARGET),
					SPAN(" HTTP/1.1") };
	const struct span response[] = { SPAN("HTTP/1.1 "), head_word(head, WORD_STATUS), SPAN(" "),
					 SPAN("") };
	if (!message->is_http2)
		builder_add(out, head_span(head, head->index.line));
	for (size_t i = 0; message->is_http2 && i < COUNT_OF(request); i++)
		builder_add(out, http_is_request(message) ? request[i] : response[i]);
	builder_add(out, SPAN("\r\n"));
}

static void put_message(const struct http_message *message, struct span body, struct builder *out)
{
	const struct head *head = &message->head;
	put_start_line(message, out);
	for (const struct header *header = head_headers(head);
	     header < head_headers(head) + head->index.count; header++) {
		const struct span name =
			header->kind == HEADER_AUTHORITY ? SPAN("host") : head_span(head, header->name);
		if ((frames_body(header) && message->has_body) || span_starts(name, SPAN(":")))
			continue;
		builder_add(out, name);
		builder_add(out, SPAN(": "));
		builder_add(out, head_span(head, header->value));
		builder_add(out, SPAN("\r\n"));
	}
	if (message->has_body) {
		builder_add(out, SPAN("Content-Length: "));
		out->len = (size_t)(put_decimal(out->data + out->len, body.len) - out->data);
		builder_add(out, SPAN("\r\n"));
	}
	builder_add(out, SPAN("\r\n"));
	if (message->has_body && body.len)
		builder_add(out, body);
}

void http_restate(const struct message *base, struct span body, struct builder *out)
{
	const struct http_message *message = CONTAINER_OF(base, struct http_message, base);
	if (base->is_bare)
		return;
	if (!http_is_request(message) && message->request)
		put_message(message->request, (struct span){ 0 }, &out[TO_SERVER]);
	put_message(message, body, &out[base->direction]);
}
