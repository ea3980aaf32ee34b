/*
 * What a rule's options are compiled to, and the state of running them.
 *
 * A program is checks, which read no buffer, and chains. A chain is the options that read one buffer, in rule
 * order, with a cursor between them. When an option fails, the chain goes back to the last one that could
 * have left the cursor elsewhere. Positions count from the buffer's start, not the view's.
 */
#pragma once

#include "keywords/match.h"

enum {
	MAX_CHAIN_OPTIONS = 512,
	MAX_VARIABLES = 32,
	MAX_DECODINGS = 4,
	MAX_DECODED_BYTES = 64 * 1024,
	MAX_REPLACEMENTS = 8,
	MAX_SET_USES = 16,
};

/* Beyond any buffer, yet safe to add offsets to. */
#define UNBOUNDED (INT64_C(1) << 60)

/* A number in a rule, or the variable that stands for it. */
struct operand {
	int64_t value;
	uint8_t variable; /* 1 + its slot, or 0 */
};

/* What an option keeps between its tries. */
struct step {
	const struct view *view; /* the cursor as the option was entered */
	int64_t at;
	bool resumed;	  /* it has matched from this cursor, and is asked for another place */
	bool has_run_out; /* its regular expression is past backtracking */
	/* No match that starts in [tried_from, tried_to) is of use. This keeps backtracking linear. */
	int64_t tried_from, tried_to;
};

/* What a rule's use of a dataset looked up last. */
struct set_hit {
	struct span bytes;
	const struct set_entry *entry; /* or NULL */
	uint8_t address[sizeof(address_t)];
};

/* A worker's state while it runs one rule. */
struct run {
	struct match *match;
	const struct rule *rule;
	const struct view *view;
	int64_t at;
	struct step *step;
	int64_t budget;
	bool wants_more; /* something failed that more bytes, or the buffer's end, could change */
	int64_t lacking; /* the fewest more bytes that could; 0 if the end might */
	uint64_t variables[MAX_VARIABLES];
	int64_t replace_at[MAX_REPLACEMENTS];
	struct view decoded[MAX_DECODINGS];
	struct set_hit set_hits[MAX_SET_USES];
};

typedef bool option_fn(const void *data, struct run *run);
typedef bool check_fn(const void *data, const struct match *match);
/* Returns whether the flow's variables changed. */
typedef bool effect_fn(const void *data, struct match *match);
/* Gives a SOURCE_MATCH buffer. */
typedef bool packet_view_fn(const struct packet *packet, struct span *bytes);

struct option {
	option_fn *test;
	const void *data;
	struct span text;
	int16_t back; /* the option to resume when this one fails, or -1 */
	bool defines; /* sets something that later options read, so what they have tried is void */
};

enum address_side { SIDE_NONE, SIDE_SOURCE, SIDE_DESTINATION };

/* Every `struct buffer` is the start of one of these. */
struct source {
	struct buffer buffer;
	bool is_list, is_stream;
	uint8_t direction; /* in a `=>` rule, the ON_ bit of the message that has it */
	packet_view_fn *packet_view;
	enum address_side side; /* of ip.src and ip.dst */
	const char *key;	/* the same for equal buffers */
	bool is_listed;		/* in the rule list's `buffers` */
};

struct chain {
	const struct source *source;
	const struct option *options;
	unsigned count;
	struct span text;
};

struct check {
	check_fn *test;
	const void *data;
	struct span text;
	bool reads_state;
};

struct effect {
	effect_fn *apply;
	const void *data;
	bool writes_state; /* a flowbit or its kin, and nothing that outlasts the rules, such as a file */
};

/* A flowbit, flowint or xbit that a rule names, for putting rules in order. */
struct state_use {
	uint32_t id;
	bool writes;
};

struct threshold;
struct threshold_filters;

struct rule_program {
	const struct check *checks;
	const struct chain *chains;
	unsigned check_count, chain_count, effect_count, replacement_count, state_use_count;
	bool has_variables;
	const struct effect *effects;
	const struct span *replacements;
	const struct state_use *state_uses;
	const struct threshold *detection_filter, *threshold;
	const struct threshold_filters *filters;
	const struct set_use *set_uses; /* the last first */
};

struct regex_scratch;

struct match_worker {
	struct run run;
	struct match_failure failure;
	int64_t budget;
	struct match_shared *shared;
	struct arena *arena;
	struct counters *counters;
	struct regex_scratch *regex;
	struct inflate_state *inflater;
	bool is_transform_undecided, only_writes_state;
	struct step steps[MAX_CHAIN_OPTIONS + 1];
	uint8_t decoded[MAX_DECODINGS][MAX_DECODED_BYTES];
};

static inline uint64_t operand_value(const struct operand *operand, const struct run *run)
{
	return operand->variable ? run->variables[operand->variable - 1] : (uint64_t)operand->value;
}

/* As a distance. A variable comes from the wire, so it is kept small enough for sums not to overflow. */
static inline int64_t operand_offset(const struct operand *operand, const struct run *run)
{
	return operand->variable ? (int64_t)min_u64(operand_value(operand, run), UINT32_MAX) : operand->value;
}

static inline int64_t run_start(const struct run *run)
{
	return (int64_t)run->view->base;
}

static inline int64_t run_end(const struct run *run)
{
	return (int64_t)(run->view->base + run->view->bytes.len);
}

/* Both positions must lie in the view. */
static inline struct span run_bytes(const struct run *run, int64_t from, int64_t to)
{
	const uint8_t *data = run->view->bytes.data;
	return (struct span){ data ? data + (from - run_start(run)) : (const uint8_t *)"", to - from };
}

/* Fails the option, for now: it needs so many more bytes, which may yet come. */
static inline bool run_lacks(struct run *run, int64_t bytes)
{
	run->wants_more |= run->view->end != VIEW_COMPLETE;
	run->lacking = min_i64(run->lacking, bytes);
	return false;
}

/* The same where any byte, or the buffer's end, may do. */
static inline bool run_starved(struct run *run)
{
	return run_lacks(run, 0);
}

/* For an option that holds as the buffer stands, but that more bytes could undo. */
static inline bool run_holds_so_far(struct run *run)
{
	return run->view->end != VIEW_OPEN || run_starved(run);
}
