/* Collects candidates from one filter. Each call adds to the list, and candidates_take() ends it. */
#pragma once

#include "prefilter/prefilter.h"

void prefilter_scratch_init(struct prefilter_scratch *scratch, const struct ruleset *ruleset);
void prefilter_scratch_fini(struct prefilter_scratch *scratch);

/* Adds a rule, if its header fits. */
void candidates_consider(struct prefilter *prefilter, uint32_t id);
/* False if no rule can fit these addresses, so that the other direction has none to find. */
bool candidates_from_addresses(struct prefilter *prefilter);
void candidates_from_prechecks(struct prefilter *prefilter, const struct prechecks *prechecks);
void candidates_from_anchors(struct prefilter *prefilter, const struct filter *filter, struct span bytes);

/* The part [from, to) of some scanned bytes that belongs to a buffer. */
struct scanned {
	const uint8_t *bytes;
	size_t from, to;
	bool is_whole; /* the buffer has no more on either side */
};

void candidates_from_hits(struct prefilter *prefilter, const struct filter *filter, const struct hits *hits,
			  const struct scanned *scanned);
/* The first is for a whole buffer, and the second for the next bytes of a stream. */
void candidates_from_scan(struct prefilter *prefilter, const struct filter *filter, struct span bytes);
void candidates_from_scan_after(struct prefilter *prefilter, const struct filter *filter, struct span before,
				struct span bytes, struct hits *hits);

/*
 * Rules whose flowbit precondition holds, or may be set by a candidate. Such a rule may set another's in
 * turn, so these come last, in a loop: `for (struct flowbit_round round = { 0 }; flowbit_round_next(...);)`.
 */
void candidates_from_flowbits(struct prefilter *prefilter, const struct prechecks *by_flowbit);

struct flowbit_round {
	bool has_begun;
	uint64_t may_write;
};

static inline bool flowbit_round_next(const struct prefilter *prefilter, struct flowbit_round *round)
{
	const struct match *match = prefilter->match;
	bool goes_on = prefilter->may_write != round->may_write ||
		       (!round->has_begun && (match_flowvars(match) || match_flow_trial(match)));
	*round = (struct flowbit_round){ true, prefilter->may_write };
	return goes_on;
}

/* Puts them in rule order in `scratch.candidates`, and returns how many there are. */
uint32_t candidates_take(struct prefilter *prefilter);
