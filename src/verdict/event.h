/* What a worker hands to the output thread. */
#pragma once

#include "flow/flow.h"
#include "keywords/rule.h"

enum event_type {
	EVENT_ALERT,
	EVENT_TAGGED, /* a packet logged for a rule's `tag` */
	EVENT_DROP,
	EVENT_LIMIT,
	EVENT_FLOW, /* it has ended */
	EVENT_HTTP,
	EVENT_DNS,
	EVENT_TLS,
};

static inline bool event_is_message(enum event_type type)
{
	return type >= EVENT_HTTP;
}

enum event_verdict { EVENT_ALLOWED, EVENT_BLOCKED, EVENT_WOULD_BLOCK };

enum { MAX_EVENT_VALUES = 16, MAX_EVENT_VALUE_BYTES = 4096 };

struct event_value {
	const char *key;   /* a field's `event_key`; static */
	struct span bytes; /* a uint64_t if `is_number` */
	bool is_number;
};

struct event {
	enum event_type type;
	enum event_verdict verdict;
	const struct rule *rule;     /* NULL unless a rule is the cause */
	uint16_t node;		     /* of the policy graph; 0 without one */
	uint8_t limit, limit_action; /* of EVENT_LIMIT */
	uint64_t time_us;
	const struct packet *packet; /* NULL when a flow is being ended */
	const struct flow *flow;     /* NULL for a packet that has none */
	enum direction direction;    /* of the bytes that matched, which need not be the packet's */
	struct span wire;	     /* of EVENT_DNS: the message */
	struct event_value values[MAX_EVENT_VALUES];
	unsigned value_count;
};

/* One worker's way to the logs. */
struct event_sink {
	/* Borrows the event and all it points to, except `rule`, which outlives the queue's contents. */
	void (*emit)(struct event_sink *sink, const struct event *event);
	bool wants_flows;
	bool may_wait; /* for room in the queue, since no live packet is waiting for this worker */

	/* Each reason and limit has its own allowance, so that a flood of one cannot hide another. */
	uint32_t drops_a_second, limits_a_second;
	struct event_allowance {
		uint64_t second, unlogged;
		uint32_t used;
	} drops[DROP_REASONS], limits[LIMITS];
};

/* Counts an event against an allowance, and says whether it is to be logged. */
static inline bool event_is_due(struct event_allowance *allowance, uint32_t rate, uint64_t time_us)
{
	uint64_t second = time_us / 1000000;
	if (second != allowance->second)
		*allowance = (struct event_allowance){ second, allowance->unlogged };
	bool is_due = allowance->used < rate;
	allowance->used += is_due;
	allowance->unlogged += !is_due;
	return is_due;
}

static inline bool event_drop_is_due(struct event_sink *sink, enum drop_reason reason, uint64_t time_us)
{
	return event_is_due(&sink->drops[reason], sink->drops_a_second, time_us);
}

/* `flow` and `rule` may be NULL. */
void event_emit_drop(struct event_sink *sink, const struct packet *packet, const struct flow *flow,
		     const struct rule *rule, uint16_t node);

/* These drops are logged where the flow, rule or node is known, and all others where the frame is freed. */
static inline bool drop_is_logged_early(enum drop_reason reason)
{
	return reason == DROP_rule || reason == DROP_policy || reason == DROP_blocked_flow ||
	       reason == DROP_stream_conflict || reason == DROP_stream_no_room ||
	       reason == DROP_stream_ambiguous || reason == DROP_paced;
}
