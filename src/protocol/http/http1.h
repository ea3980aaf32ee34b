/* What the parts of the HTTP/1 parser share. */
#pragma once

#include "protocol/http/message.h"
#include "protocol/http/start.h"

enum step {
	AT_START, /* of a line that may be a start line; the open message, if any, takes it if it is not */
	IN_STRAY_LINE,
	IN_HEAD,
	IN_SIZED_BODY,
	IN_OPEN_BODY, /* which the connection's end ends */
	BEFORE_CHUNK_SIZE,
	IN_CHUNK_SIZE,
	AFTER_CHUNK_SIZE,
	IN_CHUNK,
	AFTER_CHUNK,
	IN_TRAILERS,
	BEFORE_EXPECTED_BODY,
};

struct side {
	struct http_message *open;
	uint64_t remaining; /* of a sized body or a chunk */
	uint8_t step;
	bool is_lost;	 /* after a gap, a message may begin with any segment */
	bool was_peeked; /* the unfinished head has been inspected */
	bool after_space;
	uint8_t body_step;     /* what follows BEFORE_EXPECTED_BODY */
	bool in_expected_body; /* which the other reading takes for requests */
	bool is_doubted;       /* this reading queues nothing, and fails at what is no HTTP */
	bool has_failed;
	uint8_t start_len;
	uint8_t start[MAX_START_BYTES];
};

struct http1 {
	struct side sides[2];
	struct http_message *first, *last; /* unanswered requests */
	uint32_t queued;
	uint32_t unqueued; /* later ones, for which there was no room */
	uint32_t transactions;
	bool has_seen_request, was_one_sided;
	struct side *bodiless; /* the second reading of the client's bytes, if there is one */
};

static inline uint64_t head_fields(const struct http_message *message)
{
	return http_is_request(message) ? REQUEST_FIELDS : RESPONSE_FIELDS;
}

/* http1_exchange.c. False if there is no memory. */
bool http1_begin_message(struct parse *parse, struct side *side);
void http1_announce_head(struct parse *parse, struct side *side, uint64_t fields);
/* Each announces the head, and sets the side's step to whatever follows it. */
void http1_finish_request_head(struct parse *parse, struct side *side);
void http1_finish_response_head(struct parse *parse, struct side *side);
void http1_end_message(struct parse *parse, struct side *side);
void http1_queue_request(struct parse *parse, struct http_message *request);
void http1_dequeue_request(struct parse *parse);
/* Of the two that the client's bytes have after `Expect`. */
void http1_keep_one_reading(struct parse *parse, bool is_bodiless);
