/*
 * Counts that expire, in a table that all workers share without locks. An entry is 16 bytes, and changes by
 * one compare-and-swap, so no count is lost. A key has a bucket of eight. A new key takes the entry that
 * expires first, and if that one is still live, it is lost and counted.
 */
#pragma once

#include "keywords/program.h"

enum { TALLY_COUNT_BITS = 22, MAX_TALLY_COUNT = (1 << TALLY_COUNT_BITS) - 1 };
enum tally_table { TALLY_THRESHOLDS, TALLY_XBITS, TALLY_TABLES };

/* All zero if the key is absent, or has expired. */
struct tally {
	uint64_t until_ms;
	uint32_t count;
};

/* What is counted. Unused members are zero. */
struct tally_key {
	address_t addresses[2];
	uint64_t name, detail;
};

/* Computes the next value. It is called again if another worker got there first. */
typedef struct tally tally_fn(struct tally tally, const void *argument, uint64_t now_ms);

struct tally tally_read(const struct match *match, enum tally_table table, const struct tally_key *key);
/* Returns the value that it stored. */
struct tally tally_update(const struct match *match, enum tally_table table, const struct tally_key *key,
			  tally_fn *next, const void *argument);

/* A key that is the same in both directions. */
static inline struct tally_key tally_pair(const struct match *match)
{
	bool swaps = match->source > match->destination;
	return (struct tally_key){ { swaps ? match->destination : match->source,
				     swaps ? match->source : match->destination } };
}
