/* A request or a response, whichever version of HTTP framed it. */
#pragma once

#include "protocol/http/charset.h"
#include "protocol/http/events.h"
#include "protocol/http/fields.h"
#include "protocol/http/head.h"
#include "protocol/http/uri.h"

enum {
	STATUS_CONTINUE = 100,
	STATUS_SWITCHING = 101,
	STATUS_OK = 200,
	STATUS_NO_CONTENT = 204,
	STATUS_REDIRECTION = 300,
	STATUS_NOT_MODIFIED = 304,
	MAX_STATUS = 999
};

struct http_message {
	struct message base;
	struct http_message *request; /* that a response answers, if known */
	struct http_message *next;    /* among the unanswered requests */
	struct inflation *inflation;
	struct mime *form;
	struct http_range *range;
	struct file file;
	uint64_t body_len; /* as sent, without chunking */
	uint32_t number;   /* of its transaction in the flow */
	uint32_t stream_id;
	struct unescaper unescaper;
	struct narrower narrower;
	uint8_t users;
	bool is_http2;
	bool has_body;
	bool body_is_file;
	bool was_continued; /* a request that has had a 100 Continue */
	bool is_logged;	    /* with its response */
	struct head head;   /* last, since its end needs no zeroing */
};

extern const struct record_type http1_record, http2_record;

/* The new message has one user. NULL if there is no memory. */
struct http_message *http_message_begin(struct parse *parse, enum direction direction);
/* Ends its inspection and gives up one use. Its head lasts while it has users. */
void http_message_end(struct parse *parse, struct http_message *message);
void http_message_release(struct parse *parse, struct http_message *message);

/* Announces `fields` and the head's anomalies. */
void http_message_announce(struct parse *parse, struct http_message *message, uint64_t fields);
void http_message_announce_trailers(struct parse *parse, struct http_message *message);
void http_message_report(struct parse *parse, struct http_message *message, uint64_t events);

/* Takes the next bytes of the body, without their framing. */
void http_body_write(struct parse *parse, struct http_message *message, struct span bytes);
/* Whether it has begun, and rules see its bytes only as they were sent. */
bool http_body_is_plain(const struct parse *parse, const struct http_message *message);
/* Bytes were lost, so what follows cannot be inflated. */
void http_body_gap(struct parse *parse, struct http_message *message, uint64_t len);
/* Has rules decide on a response's body as it stands. Further bytes are still decoded, and begin another. */
void http_body_close(struct parse *parse, struct http_message *response);
void http_body_end(struct parse *parse, struct http_message *message);

/* The protocol's `restate`. */
void http_restate(const struct message *base, struct span body, struct builder *out);

/* What is odd about a whole head, as EVENT_BIT()s. */
uint64_t http_audit(const struct parse *parse, const struct http_message *message);

/* Adds a user. `message` may be NULL. */
static inline struct http_message *http_message_share(struct http_message *message)
{
	if (message)
		message->users++;
	return message;
}

static inline bool http_is_request(const struct http_message *message)
{
	return message->base.direction == TO_SERVER;
}

/* The message itself, or the request that it answers. May be NULL. */
static inline const struct http_message *http_request_of(const struct http_message *message)
{
	return http_is_request(message) ? message : message->request;
}

/* Chooses between the two names of an anomaly. */
#define HTTP_EVENT(message, in_request, in_response)                                                         \
	(http_is_request(message) ? EVENT_BIT(http_##in_request) : EVENT_BIT(http_##in_response))

static inline bool http_method_is(const struct http_message *request, struct span method)
{
	return request && span_equal(head_word(&request->head, WORD_METHOD), method);
}

static inline bool http_is_upload(const struct http_message *request)
{
	return http_method_is(request, SPAN("POST")) || http_method_is(request, SPAN("PUT"));
}

static inline enum header_kind http_cookie_kind(const struct http_message *message)
{
	return http_is_request(message) ? HEADER_COOKIE : HEADER_SET_COOKIE;
}

/* 0 if it is no number. */
unsigned http_status(const struct http_message *response);
struct span http_version(const struct http_message *message);
/* The host and port in a request's target; empty if it has none. */
struct span http_target_authority(const struct http_message *request);
bool http_is_chunked(const struct http_message *message);
bool http_content_length(const struct http_message *message, uint64_t *length);
/* Receivers differ over which of several lengths counts. */
bool http_has_other_length(const struct http_message *message, uint64_t length);
bool http_expects_continue(const struct http_message *request);

/* A Content-Range header's value (RFC 9110 14.4). */
struct content_range {
	uint64_t start, end, size;
	bool has_range, has_size;
};

bool http_content_range(struct span value, struct content_range *range);
/* The last header of that name; no data if there is none. */
struct span http_header_named(const struct http_message *message, struct span name);
