/* What a worker hands to the output thread. */
#pragma once

#include "flow/storage.h"
#include "keywords/rule.h"
#include "protocol/record/record.h"

/* Those before EVENT_FLOW are about one packet, and may show its payload. */
enum event_type {
	EVENT_ALERT,
	EVENT_TAGGED, /* a packet logged for a rule's `tag` */
	EVENT_DROP,
	EVENT_LIMIT,
	EVENT_FLOW,   /* it has ended */
	EVENT_RECORD, /* a protocol's own */
	EVENT_FILE,   /* it has ended */
	EVENT_ANOMALY,
};

enum event_verdict { EVENT_ALLOWED, EVENT_BLOCKED, EVENT_WOULD_BLOCK };

enum anomaly_kind {
	ANOMALY_APPLAYER,
	ANOMALY_DETECTION /* of the protocol */,
	ANOMALY_DECODE,
	ANOMALY_STREAM
};

struct transaction {
	struct span record; /* see protocol/record/record.h */
	uint64_t id;
	uint8_t service;     /* 0 if there is no transaction, though there may be a record */
	struct span context; /* a record of what an alert's rule found in datasets */
	bool is_unnumbered;
};

struct flowvars;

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
	struct transaction transaction;
	const char *anomaly; /* of EVENT_ANOMALY: its name, which is static */
	uint8_t anomaly_kind;
	const struct flowvars *flowvars;  /* may be NULL */
	const struct flow_logged *logged; /* of EVENT_FLOW: what not to count again; may be NULL */
};

/* One worker's way to the logs. */
struct event_sink {
	/* Borrows the event and all it points to, except `rule`, which outlives the queue's contents. */
	void (*emit)(struct event_sink *sink, const struct event *event);
	struct record_plan records;
	void *record_room;		/* MAX_RECORD_BYTES, if any record is logged */
	const struct flow_table *flows; /* for their history; see event_log_attach() */
	uint8_t anomalies;		/* bits of the kinds that are logged */
	bool wants_flows, wants_history;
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

/* These drops are logged where the flow, rule or node is known, and all others where the frame is freed. */
static inline bool drop_is_logged_early(enum drop_reason reason)
{
	return reason == DROP_rule || reason == DROP_policy || reason == DROP_blocked_flow ||
	       reason == DROP_stream_conflict || reason == DROP_stream_no_room ||
	       reason == DROP_stream_ambiguous || reason == DROP_paced;
}
