/* One version of a dataset's entries: a table, and what finds the prefixes and parent domains in it. */
#pragma once

#include "datasets/entry.h"
#include "datasets/table.h"

struct contents {
	enum set_type type;
	/* A bit for each length of prefix that has been entered, but for whole addresses. */
	_Atomic uint64_t ipv4_lengths, ipv6_lengths[2];
	/* A bit for each IPv4 /24 that some prefix touches. Most addresses then need one lookup, and not 32.
	 */
	_Atomic uint64_t *ipv4_blocks;
	struct table table;
};

/* Room for a key that had to be changed from what a buffer holds. */
struct key_room {
	uint8_t bytes[MAX_DOMAIN_BYTES + 1];
};

struct contents *contents_create(enum set_type type, size_t max_entries, size_t max_bytes);
void contents_destroy(struct contents *contents);
enum put contents_put(struct contents *contents, const struct item *item);

/* The same for contents that no other thread has, which are replaced by larger ones if need be. */
void contents_put_growing(struct contents **contents, const struct item *item);

/* The key that stands for exactly what a buffer holds. False if the type has none. */
bool contents_key(enum set_type type, struct span bytes, struct key_room *room, struct span *key);
/* The entry for what a buffer holds, or else its narrowest prefix or nearest parent domain. NULL if none. */
const struct set_entry *contents_find(const struct contents *contents, struct span bytes, bool is_exact);

/* A copy, with at least this much more room. The original may be changed meanwhile. */
struct contents *contents_copy(const struct contents *contents, size_t more_entries, size_t more_bytes);
/* Once the original is no longer changed: brings over what was changed during the copying. */
void contents_catch_up(struct contents *copy, const struct contents *original);
