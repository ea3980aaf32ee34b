/*
 * Detection: evaluates the prefilter's candidates, and reports matches to a sink.
 *
 *   packet.c, stream.c   rules on one packet, and on the raw TCP stream
 *   message.c, body.c    a parser's fields and bodies; message_rules.c decides the rules that read them
 *   pending.c            candidates that cannot be decided yet
 *   evaluate.c           a rule's options, on the buffers that buffers.c offers
 *
 * A pending rule remembers what it waits for, so a later segment costs a search of its own bytes for one
 * literal, and not another pass over the window.
 */
#pragma once

#include "base/trace.h"
#include "detect/activity.h"
#include "detect/lookback.h"
#include "flow/storage.h"
#include "prefilter/prefilter.h"

enum {
	MAX_CHUNK = 256 * 1024,
	BODY_SLACK = 16 * 1024, /* kept beyond the window, for rules whose evaluation is put off */
	CACHED_INDEXES = 8,
	SCRATCH_BYTES = 32 << 20,
};

enum wait {
	WAIT_NOTHING,	  /* a new candidate */
	WAIT_FIELDS,	  /* for its message, or another field of it */
	WAIT_FILE,	  /* for the next file of its message; `floor` is the number of the last */
	WAIT_LITERAL,	  /* for one literal */
	WAIT_ANY_LITERAL, /* its options failed; a further occurrence may satisfy them */
	WAIT_LENGTH,	  /* for the same, or for `lacking` more bytes of raw stream */
	WAIT_BYTES,
	WAIT_STATE,
	WAIT_FAST_PATTERN, /* it has fired; only bytes from `floor` on can make it fire again */
	WAIT_NEVER,	   /* not for this body */
};

struct pending {
	uint32_t rule;
	uint8_t wait;
	uint8_t body : 7;      /* 1 + the index of the one body that it reads, once known */
	bool is_candidate : 1; /* the bytes now being inspected have its fast pattern */
	union {
		uint16_t literal, lacking;
	};
	uint64_t expiry; /* the stream offset at which its fast pattern leaves the window */
	uint64_t floor;	 /* raw: where it last fired. Body: where its options last ran */
};

struct pending_list {
	uint16_t count, generation;
	struct pending items[]; /* in rule order */
};

struct body {
	struct window window;
	uint8_t field;
	bool open, complete;
	uint8_t raw_run; /* how many of its last bytes, up to MAX_PATTERN, lie together in the raw stream */
	uint32_t fresh;	 /* bytes at the end that no pending rule has seen */
	uint64_t raw_shift; /* their offset there, less their offset here */
};

struct message_state {
	struct pending_list *pending;
	uint32_t flowvar_changes[2]; /* as of the last run of its rules; the second is a candidate's */
	uint8_t body_count;	     /* each keeps its field; only these and the first are initialised */
	struct body bodies[MESSAGE_STREAMS];
};

/* The part whose size depends on the rule set. */
struct detect_scratch {
	struct rule_activity *activity;
	/* By index, then by buffer, so that the usual ones lie together. */
	struct cached_view {
		uint64_t epoch;
		struct span bytes;
		bool present;
	} * views;
	/* Pending rules as they were before their step, and where in `kept` they went. */
	struct retry {
		struct pending pending;
		uint32_t place;
	} * retries;
};

struct detect_sink {
	void (*match)(struct detect_sink *sink, const struct rule *rule, bool holds_for_flow);
	/* Whether the rule has matched in this direction, at this packet. */
	bool (*has_matched)(struct detect_sink *sink, const struct rule *rule);
	/* Some payload goes uninspected: by this rule, or if that is NULL by any. */
	void (*limit)(struct detect_sink *sink, enum limit limit, const struct rule *rule);
	/* Optional: whether the packet may take more time. */
	bool (*has_time)(struct detect_sink *sink);
};

/* Bytes may be inspected more than once. */
enum detect_pass {
	PASS_FIRST,
	PASS_REPEAT, /* a rule that the packet has matched already does not match again */
	PASS_REPLAY, /* only to rebuild state, so a match does nothing */
};

/* The sink is asked for time whenever these add up to WORK_LARGE. */
enum work { WORK_SMALL = 1, WORK_SEARCH = 4, WORK_LARGE = 16 };

struct detect {
	struct match *match;
	struct prefilter *prefilter;
	const struct ruleset *ruleset;
	const struct settings *settings;
	struct counters *counters;
	struct arena *arena;
	struct store *store;
	struct parse *parse;
	struct tracer *tracer;
	struct detect_sink *sink;
	struct detect_trial *trial;		   /* or NULL */
	struct flowbit_history *candidate_history; /* while a rule runs on a candidate's own flowbits */

	/* Of the packet. */
	uint64_t packet_number;
	uint64_t written; /* `may_write` of the rules that it has matched */
	unsigned work;
	bool is_out_of_time;
	uint8_t pass;

	/* The bytes of the raw stream, or of the datagram, now being inspected. */
	struct span chunk;
	void *chunk_frame;

	/* What buffers.c offers. */
	struct view payload;
	struct message *message;
	enum view_end body_end;	   /* how a body that is still open is offered */
	const uint8_t *fresh_body; /* where the fresh bytes of its body arrived */
	uint64_t epoch;
	uint8_t *values; /* SCRATCH_BYTES, for what parsers and transforms make */
	size_t values_used;
	struct lookback raw, bodies[MESSAGE_STREAMS];

	struct pending *kept;
	struct detect_scratch scratch;
};

static inline void detect_set_chunk(struct detect *detect, struct span bytes, void *frame)
{
	detect->chunk = bytes;
	detect->chunk_frame = frame;
	detect->prefilter->chunk_matcher = NULL;
}

/* Call it before each piece of work that traffic can make expensive, and skip the work if it says no. */
static inline bool detect_has_time(struct detect *detect, enum work work)
{
	if (!detect->sink->has_time)
		return true;
	if (!detect->is_out_of_time && (detect->work += work) >= WORK_LARGE) {
		detect->work = 0;
		detect->is_out_of_time = !detect->sink->has_time(detect->sink);
	}
	return !detect->is_out_of_time;
}

static inline void detect_meet_limit(struct detect *detect, enum limit limit)
{
	detect->sink->limit(detect->sink, limit, NULL);
}

/* The current flow's. Without room it is NULL, and that limit is met. */
static inline struct flow_storage *detect_storage(struct detect *detect)
{
	struct flow_storage *storage = flow_storage_get(detect->match->flow, detect->arena);
	if (!storage)
		detect_meet_limit(detect, LIMIT_memory);
	return storage;
}

/* NULL if the flow has none. */
static inline struct flowbit_history *detect_history(const struct detect *detect)
{
	struct flow_storage *storage = detect->match->flow->storage;
	return UNLIKELY(detect->candidate_history) ? detect->candidate_history
	       : storage			   ? &storage->history
						   : NULL;
}

/* Whether a match decides the packet's fate, by the rule's action or by its node's edges, and so cannot wait.
 */
static inline bool rule_is_decisive(const struct detect *detect, const struct rule *rule)
{
	return rule_has_verdict(rule) || rule_node_roles(detect->prefilter->graph, rule) & NODE_STEERS;
}

static inline const struct service_rules *message_rules_of(const struct detect *detect)
{
	return &detect->ruleset->services[detect->message->service];
}
