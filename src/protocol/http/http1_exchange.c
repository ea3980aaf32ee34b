/*
 * HTTP/1 messages, and what their heads say of the bytes that follow. Requests wait in a queue for their
 * responses, whose framing depends on them.
 */
#include "protocol/http/http1.h"

/* Where no response is seen, requests would only pile up. */
enum { MAX_ONE_SIDED_PIPELINE = 32 };

void http1_end_message(struct parse *parse, struct side *side)
{
	if (side->open)
		http_message_end(parse, side->open);
	side->open = NULL;
	side->step = AT_START;
	side->was_peeked = side->in_expected_body = false;
}

void http1_keep_one_reading(struct parse *parse, bool is_bodiless)
{
	struct http1 *http = parse->state;
	struct side *client = &http->sides[TO_SERVER];
	http1_end_message(parse, is_bodiless ? client : http->bodiless);
	if (is_bodiless)
		*client = *http->bodiless;
	client->is_doubted = client->in_expected_body = false;
	arena_free(parse->arena, http->bodiless);
	http->bodiless = NULL;
}

/* Fields that were only peeked at may have grown since, so they are announced again. */
void http1_announce_head(struct parse *parse, struct side *side, uint64_t fields)
{
	uint64_t final = side->was_peeked ? 0 : side->open->base.ready;
	http_message_announce(parse, side->open, fields & ~final);
}

void http1_queue_request(struct parse *parse, struct http_message *request)
{
	struct http1 *http = parse->state;
	http->has_seen_request = true;
	if (UNLIKELY(http->queued >= MAX_ONE_SIDED_PIPELINE) && !parse_sees_both_sides(parse))
		http->was_one_sided = true;
	if (http->unqueued || http->queued >= parse->settings->http_pipeline ||
	    (http->was_one_sided && http->queued >= MAX_ONE_SIDED_PIPELINE)) {
		counter_add(parse->counters, COUNTER_http_pipeline_full, http->was_one_sided);
		http->unqueued++;
		return;
	}
	*(http->queued++ ? &http->last->next : &http->first) = http_message_share(request);
	http->last = request;
}

void http1_dequeue_request(struct parse *parse)
{
	struct http1 *http = parse->state;
	struct http_message *request = http->first;
	if (!request) {
		if (http->unqueued && !http->was_one_sided)
			parse_meet_limit(parse, LIMIT_http_pipeline);
		http->unqueued -= http->unqueued > 0;
		return;
	}
	http->first = request->next;
	http->queued--;
	http_message_release(parse, request);
}

/* Transfer-Encoding overrides Content-Length (RFC 9112 6.3). */
static void frame_body(struct parse *parse, struct side *side)
{
	if (http_is_chunked(side->open)) {
		side->step = BEFORE_CHUNK_SIZE;
	} else if (http_content_length(side->open, &side->remaining)) {
		side->step = IN_SIZED_BODY;
		if (UNLIKELY(http_has_other_length(side->open, side->remaining)))
			parse_meet_limit(parse, LIMIT_http_length);
		if (!side->remaining)
			http1_end_message(parse, side);
	} else if (!http_is_request(side->open)) {
		side->step = IN_OPEN_BODY;
	} else if (http_is_upload(side->open)) {
		side->step = AT_START; /* old servers read a body all the same */
	} else {
		http1_end_message(parse, side);
	}
}

void http1_finish_request_head(struct parse *parse, struct side *side)
{
	COUNT(parse->counters, http_requests);
	http1_announce_head(parse, side, REQUEST_FIELDS);
	if (LIKELY(!side->is_doubted))
		http1_queue_request(parse, side->open);
	frame_body(parse, side);
	if (side->step != AT_START && http_expects_continue(side->open)) {
		side->body_step = side->step;
		side->step = BEFORE_EXPECTED_BODY;
	}
}

/* The server shows its reading by asking for the body, or by answering a request that would lie within it. */
static void follow_server(struct parse *parse, const struct http_message *request, unsigned status)
{
	struct http1 *http = parse->state;
	struct side *client = &http->sides[TO_SERVER];
	if (request && client->in_expected_body && client->open->users == 1)
		http1_keep_one_reading(parse, true);
	if (status != STATUS_CONTINUE || request != client->open)
		return;
	if (client->step == BEFORE_EXPECTED_BODY)
		client->step = client->body_step;
	else if (client->in_expected_body)
		http1_keep_one_reading(parse, false);
}

/* Only the server can agree to leave HTTP, and only if it was asked to. */
static bool leaves_http(const struct http1 *http, const struct http_message *response, unsigned status)
{
	if (status == STATUS_SWITCHING)
		return response->request ? head_find(&response->request->head, HEADER_UPGRADE) != NULL
					 : !http->has_seen_request || http->unqueued;
	return status >= STATUS_OK && status < STATUS_REDIRECTION &&
	       http_method_is(response->request, SPAN("CONNECT"));
}

void http1_finish_response_head(struct parse *parse, struct side *side)
{
	struct http1 *http = parse->state;
	struct http_message *response = side->open;
	unsigned status = http_status(response);
	bool is_interim = status >= STATUS_CONTINUE && status < STATUS_OK;

	COUNT(parse->counters, http_responses);
	follow_server(parse, response->request, status);
	/* Suricata's rules never see a 100 Continue. A long request is not read again for each interim
	 * answer. */
	uint64_t fields = status == STATUS_CONTINUE ? SNORT_RESPONSE_FIELDS : RESPONSE_FIELDS;
	http1_announce_head(parse, side, is_interim ? fields & ~SNORT_LINE_FIELDS : fields);
	if (!response->request && !http->unqueued)
		http_message_report(parse, response, EVENT_BIT(http_UNABLE_TO_MATCH_RESPONSE_TO_REQUEST));
	if (UNLIKELY(status == STATUS_CONTINUE) && response->request) {
		if (response->request->was_continued)
			http_message_report(parse, response, EVENT_BIT(http_100_CONTINUE_ALREADY_SEEN));
		response->request->was_continued = true;
	}
	if (leaves_http(http, response, status)) {
		parse->hand_over = true;
		if (is_interim &&
		    span_equal_nocase(head_first_value(&response->head, HEADER_UPGRADE), SPAN("h2c"))) {
			parse->next_protocol = "http2";
			parse->legacy = http_message_share(response->request);
		}
	}
	if (!is_interim)
		http1_dequeue_request(parse);
	if (is_interim || parse->hand_over || status == STATUS_NO_CONTENT || status == STATUS_NOT_MODIFIED ||
	    http_method_is(response->request, SPAN("HEAD")))
		http1_end_message(parse, side);
	else
		frame_body(parse, side);
}

/* An answer shows that a request with no marked end, such as one of HTTP/0.9, is over. */
static void settle_request(struct parse *parse)
{
	struct side *client = &((struct http1 *)parse->state)->sides[TO_SERVER];
	if (!client->open || client->is_doubted)
		return;
	if (client->step == IN_HEAD && client->open->head.index.headers_at && !http_version(client->open).len)
		http1_finish_request_head(parse, client);
	if (client->step == AT_START && !client->is_lost)
		http1_end_message(parse, client);
}

bool http1_begin_message(struct parse *parse, struct side *side)
{
	struct http1 *http = parse->state;
	enum direction direction = side == &http->sides[TO_CLIENT] ? TO_CLIENT : TO_SERVER;

	if (direction == TO_CLIENT)
		settle_request(parse);
	side->open = http_message_begin(parse, direction);
	if (side->open && direction == TO_CLIENT)
		side->open->request = http_message_share(http->first);
	if (side->open && !side->open->request)
		side->open->number = http->transactions++;
	return side->open;
}
