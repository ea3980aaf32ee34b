/* What `threshold`, `detection_filter` and the lines of a threshold.config are compiled to. */
#pragma once

#include "keywords/program.h"

enum threshold_type {
	THRESHOLD_TYPE_UNSET = -1,
	THRESHOLD_TYPE_LIMIT,
	THRESHOLD_TYPE_THRESHOLD,
	THRESHOLD_TYPE_BOTH,
	THRESHOLD_TYPE_BACKOFF,
	THRESHOLD_TYPE_DETECTION,
	THRESHOLD_TYPE_RATE,
	THRESHOLD_TYPE_SUPPRESS,
};

enum track {
	TRACK_UNSET = -1,
	TRACK_SOURCE,
	TRACK_DESTINATION,
	TRACK_PAIR,
	TRACK_RULE,
	TRACK_FLOW,
	TRACK_EITHER
};

struct threshold {
	enum threshold_type type;
	enum track track;
	int64_t count, seconds; /* -1 until they are given */
	struct span text;
	bool only_quiets; /* as Snort's event_filter: the action holds even below the count */

	const struct address_set *addresses; /* that a suppression or a rate filter is for; NULL for all */
	enum action new_action;		     /* of a rate filter */
	int64_t timeout;
	int64_t multiplier;	      /* of a backoff */
	unsigned order;		      /* in its file */
	unsigned place;		      /* tells a rule's rate filters apart */
	const struct threshold *next; /* rate filter for the same rules */
};

/* The addresses of many suppress lines, merged, so that one search serves them all. */
struct suppressions {
	struct address_set addresses;
	const struct threshold **lines; /* for each range, a line that names it */
};

/* The suppressions and rate filters with one gen_id and sig_id, which their rules share. */
struct threshold_filters {
	const struct threshold_filters *wider; /* those with sig_id 0, and then with gen_id 0 */
	struct suppressions sources, destinations;
	const struct threshold *rates;
};

static inline struct threshold threshold_blank(enum threshold_type type, struct span text)
{
	return (struct threshold){ type, TRACK_UNSET, -1, -1, text, .timeout = -1 };
}

/* Reads one of type, track, count, seconds and multiplier. */
bool threshold_word_parse(struct threshold *threshold, const char *word, const char *argument,
			  struct error *error);
/* Whether it has all that its type needs. */
bool threshold_check(const struct threshold *threshold, struct error *error);
