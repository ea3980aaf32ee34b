/* Load-time containers: a pool that is freed all at once, and a dictionary keyed by bytes. */
#pragma once

#include "weir/hash.h"

struct pool {
	struct pool_block *blocks;
	size_t room; /* left in the newest block */
};

/* Zeroed, and aligned for any type. */
void *pool_alloc(struct pool *pool, size_t size);
/* The copy is followed by a zero byte, so text can be used as a string. */
void *pool_copy(struct pool *pool, const void *data, size_t size);
char *pool_string(struct pool *pool, const char *text);
void pool_free(struct pool *pool);

#define POOL_NEW(pool, type) ((type *)pool_alloc(pool, sizeof(type)))
#define POOL_COPY(pool, items, count) pool_copy(pool, items, (count) * sizeof(__typeof__(*(items))))

/* All zero is an empty one. */
struct dictionary {
	struct dictionary_entry {
		struct span key;
		uint64_t hash;
		void *value;
	} * entries;
	size_t count, capacity;
	struct hash_key secret;
	struct pool keys;
};

void *dictionary_get(const struct dictionary *dictionary, struct span key);
/* Where the key's value is kept, NULL at first. The address lasts until another key is added. */
void **dictionary_slot(struct dictionary *dictionary, struct span key);
void dictionary_clear(struct dictionary *dictionary);
