/*
 * Threshold entries: counts that expire. An xbit is one too, with a count of 1, in a table of its own.
 *
 * All workers share the tables without locks. An entry is 16 bytes, and changes by
 * one compare-and-swap, so no count is lost. A key has a bucket of eight. A new key takes the entry that
 * expires first, and if that one is still live, it is lost and counted.
 */
#pragma once

#include "keywords/program.h"

enum { ENTRY_COUNT_BITS = 22, MAX_ENTRY_COUNT = (1 << ENTRY_COUNT_BITS) - 1 };
enum threshold_table { TABLE_THRESHOLDS, TABLE_XBITS, THRESHOLD_TABLES };

/* All zero if the key is absent, or has expired. */
struct threshold_entry {
	uint64_t until_ms;
	uint32_t count;
};

/* What is counted. Unused members are zero. */
struct threshold_key {
	address_t addresses[2];
	uint64_t name, detail;
};

/* Computes the next value. It is called again if another worker got there first. */
typedef struct threshold_entry threshold_entry_fn(struct threshold_entry entry, const void *argument,
						  uint64_t now_ms);

struct threshold_entry threshold_table_read(const struct match *match, enum threshold_table table,
					    const struct threshold_key *key);
/* Returns the value that it stored. */
struct threshold_entry threshold_table_update(const struct match *match, enum threshold_table table,
					      const struct threshold_key *key, threshold_entry_fn *next,
					      const void *argument);

/* A key that is the same in both directions. */
static inline struct threshold_key threshold_key_of_pair(const struct match *match)
{
	bool swaps = match->source > match->destination;
	return (struct threshold_key){ { swaps ? match->destination : match->source,
					 swaps ? match->source : match->destination } };
}
