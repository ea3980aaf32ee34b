/* A load-time dictionary, keyed by bytes. */
#pragma once

#include "base/hash.h"
#include "base/pool.h"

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
