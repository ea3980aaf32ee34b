/* The reference: what the docs say must and may happen at each packet. */
#pragma once

#include "reference/case.h"

/* In this order, so that the lesser of two is their "and". */
enum __attribute__((packed)) truth { NO, MAYBE, YES };

static inline enum truth both(enum truth a, enum truth b)
{
	return a < b ? a : b;
}

static inline enum truth either(enum truth a, enum truth b)
{
	return a > b ? a : b;
}

/* contents.c */

struct search {
	const uint8_t *data;
	size_t len;
	size_t origin;		/* where the buffer begins */
	size_t first;		/* no content may begin before this */
	size_t window;		/* unless 0, all that the match depends on must lie within so many bytes */
	size_t forgotten;	/* a negation does not see the bytes before this */
	size_t old;		/* the match must depend on a byte past these */
	bool is_complete;	/* no more bytes will come */
	bool decides_unbounded; /* a negation with no end does not wait for them */
	bool must_wait;		/* only a match that had to wait for the end counts */
};

bool chain_matches(const struct chain *chain, enum ref_dialect dialect, const struct search *search);

/* http.c */

struct content {
	const uint8_t *data; /* NULL if the message has no such buffer */
	size_t len;
	const uint32_t *needs; /* of a body: for each byte, the stream bytes that it takes to know it */
};

#define AT_CLOSE SIZE_MAX

struct ref_message {
	size_t line_end, head_end, last_data, end; /* in the stream; `end` may be AT_CLOSE */
	struct content buffers[REF_BUFFERS];
};

struct messages {
	unsigned count;
	struct ref_message *items;
};

/* Parses all that each side of each flow sends. The result lasts until the next call. */
void http_parse(const struct traffic *traffic, struct messages messages[MAX_FLOWS][SIDES]);

/* matches.c */

enum { MAX_MESSAGES = 512, MAX_MATCHES = 1 << 15 };

/* A rule whose header and contents match at this packet. */
struct ref_match {
	const struct ref_rule *rule;
	enum side side;
	enum truth truth;
	enum { TURN_END, SEGMENT, STREAM, MESSAGE } source;
	unsigned message;
	bool spans_turns;
	bool may_be_forgotten; /* before a flowbit that this packet sets is looked at */
	/* Of a message, which a rule matches once: whether the match may have, or has, been acted on. */
	enum truth *done;
};

struct side_state {
	size_t len;		 /* bytes that have come in order */
	size_t turn_start;	 /* of its latest turn */
	size_t flowbits_changed; /* its first byte in or after the turn in which one last may have */
	enum truth exempts;	 /* the flow, once `exempts_at` bytes are acknowledged */
	size_t exempts_at;
	bool has_turn, is_closed;
	size_t matched[MAX_RULES];  /* `len` when a raw rule may last have matched */
	bool waits[MAX_RULES];	    /* it may have matched in this turn, but for its flowbit */
	bool has_waited[MAX_RULES]; /* the same, in any turn */
	enum truth late[MAX_RULES]; /* `done`, for such a match */
	enum truth done[MAX_MESSAGES][MAX_RULES];
};

struct range {
	unsigned min, max;
};

struct flow_state {
	struct side_state sides[SIDES];
	enum truth flowbits[FLOWBITS];
	enum truth is_exempt; /* from all rules: passed, or as good as blocked in a passive run */
	bool has_passed, is_blocked, has_ended;
	struct range alerts[MAX_RULES];
};

struct rate {
	struct range matches; /* in this period */
	enum truth has_new_action;
};

struct reference {
	const struct ref_rules *rules;
	const struct traffic *traffic;
	struct messages (*messages)[SIDES];
	bool is_inline;
	struct flow_state flows[MAX_FLOWS];
	struct rate rates[MAX_RULES][MAX_FLOWS];
	unsigned match_count;
	struct ref_match matches[MAX_MATCHES];
};

/* These two fill `matches`. `truth` is whether the flow really ends. */
void matches_at_packet(struct reference *reference, const struct ref_packet *packet);
void matches_at_end(struct reference *reference, unsigned flow, enum truth truth);

/* actions.c */

void reference_start(struct reference *reference, const struct ref_rules *rules,
		     const struct traffic *traffic, struct messages messages[MAX_FLOWS][SIDES],
		     bool is_inline);
/*
 * Whether the packet is to be dropped; the flows' `alerts` move on too. Where the docs allow both, the
 * reference goes on from what the engine chose.
 */
enum truth reference_step(struct reference *reference, const struct ref_packet *packet, bool is_withheld);
