/* What a worker hands to the output thread. */
#pragma once

#include "weir/flow.h"
#include "weir/rule.h"

enum event_type { EVENT_ALERT, EVENT_TAGGED /* a packet logged for a rule's `tag` */ };

enum event_verdict { EVENT_ALLOWED, EVENT_BLOCKED, EVENT_WOULD_BLOCK };

enum { EVENT_VALUES_MOST = 16, EVENT_VALUE_BYTES_MOST = 4096 };

struct event_value {
	const char *key;   /* a field's `event_key`; static */
	struct span bytes; /* a uint64_t if `is_number` */
	bool is_number;
};

struct event {
	enum event_type type;
	enum event_verdict verdict;
	const struct rule *rule;
	uint16_t node; /* of the policy graph; 0 without one */
	uint64_t time_us;
	const struct packet *packet; /* NULL when a flow is being ended */
	const struct flow *flow;     /* NULL for a packet that has none */
	enum direction direction;    /* of the bytes that matched, which need not be the packet's */
	struct event_value values[EVENT_VALUES_MOST];
	unsigned value_count;
};

/* Borrows the event and all it points to, except `rule`, which outlives the queue's contents. */
struct event_sink {
	void (*emit)(struct event_sink *sink, const struct event *event);
};
