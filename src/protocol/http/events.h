/* The events of HTTP/1 and HTTP/2, by Suricata's names. */
#pragma once

#include "protocol/events.h"

enum http_event {
#define HTTP1(name) EVENT_http_##name,
#define HTTP2(name)
#include "protocol/http/events.def"
	HTTP1_EVENTS
};

enum http2_event {
#define HTTP1(name)
#define HTTP2(name) EVENT_http2_##name,
#include "protocol/http/events.def"
	HTTP2_EVENTS
};

static_assert((int)HTTP1_EVENTS <= MAX_PROTOCOL_EVENTS, "a set of events is one word");

#define EVENT_BIT(id) BIT(EVENT_##id)

extern const char *const http_events[HTTP1_EVENTS], *const http2_events[HTTP2_EVENTS];
