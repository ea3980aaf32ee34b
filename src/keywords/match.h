/* Full matching: a rule's options against the bytes that detect/ offers. */
#pragma once

#include "base/saved.h"
#include "flow/storage.h"
#include "keywords/rule.h"

enum outcome {
	OUTCOME_NO,    /* more bytes help only if they complete another of the rule's literals */
	OUTCOME_MORE,  /* any further byte, or the end of the buffer, may change it */
	OUTCOME_STATE, /* stopped by a flowbit, flowint or xbit */
	OUTCOME_LIMIT, /* the work budget ran out; counted */
	OUTCOME_MATCH,
};

enum view_end {
	VIEW_COMPLETE,
	VIEW_OPEN,   /* more may come: a test that it could undo is not decided yet */
	VIEW_PAUSED, /* as open, but only negations with a bounded range wait; the others are decided now */
};

/* The part of a buffer that rules can still see. */
struct view {
	struct span bytes;
	uint64_t base; /* bytes of the buffer before these: depth, offset and ^ count from there */
	enum view_end end;
};

/* A flow's flowbits and flowints, in the arena. NULL while it has none. An id is a 32-bit hash of
 * the name, so it is the same across reloads. */
struct flowvars;
/* Thresholds and xbits. Shared by all workers, without locks, and kept across reloads. */
struct match_shared;
/* A worker's scratch space. */
struct match_worker;

struct match {
	struct match_worker *worker;
	struct packet *packet;	    /* NULL when a flow is being ended */
	struct flow *flow;	    /* NULL for a packet that has none */
	struct flowvars **flowvars; /* NULL without a flow */
	struct flow *real_flow;	    /* while `flow` is only another way to read this one */
	enum direction direction;
	address_t source, destination;
	uint16_t source_port, destination_port;
	uint8_t ip_proto;
	const struct packet_events *events; /* the packet's, while the rules on them are tried */
	bool is_stray;			    /* the packet's payload has no place in its stream */
	uint64_t time_us;
	bool big_endian; /* for the `dce` option */
	/* Gives a SOURCE_PAYLOAD or SOURCE_FIELD buffer, transformed; false if there is none at that index.
	 */
	bool (*view)(struct match *match, const struct buffer *buffer, unsigned index, struct view *view);
	/* Optional: asked before each search for a regular expression. If it says no, the outcome is a limit.
	 */
	bool (*may_search)(struct match *match);
	/* Optional: gives the `tx_id` of the message in hand; false if there is none. */
	bool (*transaction)(const struct match *match, uint64_t *id);
	void *user; /* of those three */
};

/* Turns to one direction of the flow. */
static inline void match_set_direction(struct match *match, enum direction direction)
{
	const struct flow *flow = match->flow;
	match->direction = direction;
	match->source = flow->address[direction];
	match->destination = flow->address[!direction];
	match->source_port = flow->port[direction];
	match->destination_port = flow->port[!direction];
}

/* The same once either is set, which mostly is that one. */
static inline void match_keep_direction(struct match *match, enum direction direction)
{
	if (UNLIKELY(match->direction != direction))
		match_set_direction(match, direction);
}

static inline const struct flowvars *match_flowvars(const struct match *match)
{
	return match->flowvars ? *match->flowvars : NULL;
}

/* The flow on the wire, whichever way it is being read. May be NULL. */
static inline struct flow *match_real_flow(const struct match *match)
{
	return match->real_flow ? match->real_flow : match->flow;
}

static inline struct flow_trial *match_flow_trial(const struct match *match)
{
	const struct flow *flow = match_real_flow(match);
	return flow && flow->storage ? flow->storage->trial : NULL;
}

struct match_shared *match_shared_create(const struct settings *settings);
void match_shared_destroy(struct match_shared *shared);
/* The thresholds and xbits that have not expired, for the next process. That restores them before it
 * inspects. */
void match_shared_save(const struct match_shared *shared, uint64_t now_us, struct saver *saver);
/* Into one that nothing uses yet. */
void match_shared_copy(struct match_shared *copy, const struct match_shared *shared);
void match_shared_restore(struct match_shared *shared, struct span records);
struct match_worker *match_worker_create(const struct settings *settings, struct match_shared *shared,
					 struct arena *arena, struct counters *counters);
/* From now on its matches change no dataset or packet, and store no file. */
void match_worker_confine(struct match_worker *worker);
void match_worker_destroy(struct match_worker *worker);

/* Changes no state. */
enum outcome match_rule(const struct rule *rule, struct match *match);

/* After OUTCOME_MORE: if not 0, only so many more bytes, or another of the rule's literals, can change it. */
uint64_t match_bytes_lacking(const struct match_worker *worker);

/* The option that the last match_rule() got furthest with, if it did not match. */
struct match_failure {
	struct span option;	     /* its text in the rule */
	const struct buffer *buffer; /* NULL if it reads none */
	uint64_t offset;	     /* of the cursor in that buffer */
};

const struct match_failure *match_last_failure(const struct match_worker *worker);
/* Straight after a match: sets flowbits, flowints and xbits. Returns whether the flow's variables changed. */
bool match_apply(const struct rule *rule, struct match *match);
/* Straight after match_apply(): adds a member for each entry of a dataset that the rule found. */
struct record;
void match_describe_sets(const struct rule *rule, const struct match *match, struct record *record);
/* Straight after a match of RULE_REPLACES on the packet's own payload: rewrites it. */
void match_replace(const struct rule *rule, struct match *match);

/* Applies a buffer's transforms. `scratch` has room for transform_room(); the result may lie in `bytes`. */
size_t transform_room(const struct buffer *buffer, size_t len);
struct span transform_apply(const struct buffer *buffer, struct match_worker *worker, struct span bytes,
			    uint8_t *scratch);
/* Whether the last call left a `pcrexform` undecided, as OUTCOME_LIMIT does a rule. */
bool transform_ran_out(const struct match_worker *worker);

bool flowvars_has(const struct flowvars *flowvars, uint32_t bit);
/* The flowbits that are set. */
size_t flowvars_bits(const struct flowvars *flowvars, const uint32_t **bits);
/* The same for its flowints, each an id and a value. */
size_t flowvars_numbers(const struct flowvars *flowvars, const uint32_t **pairs);
/* NULL if `flowvars` is, or there is no room. */
struct flowvars *flowvars_copy(struct arena *arena, const struct flowvars *flowvars);
void flowvars_free(struct arena *arena, struct flowvars *flowvars);
