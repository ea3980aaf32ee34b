/*
 * The hash table behind a dataset. Any number of threads may find, add and remove at once, with no lock and
 * no allocation: entries are only ever appended, a slot is claimed by compare-and-swap, and removing clears a
 * flag. So a table has a fixed size. To grow one, or to win back the room of removed entries, copy it.
 */
#pragma once

#include <stdatomic.h>

#include "base/hash.h"

enum { MAX_ENTRY_KEY = UINT16_MAX, MAX_ENTRY_CONTEXT = UINT16_MAX };

/* What is to be entered. */
struct item {
	struct span key;
	struct span context; /* JSON, or empty */
	uint16_t reputation;
};

struct set_entry {
	uint16_t key_len, context_len, reputation;
	atomic_bool is_present;
	bool was_copied; /* for the one thread that copies the table */
	uint8_t bytes[]; /* the key, then the context */
};

struct table {
	_Atomic uint64_t *slots; /* half of the hash, over the entry's place in `bytes`; 0 if empty */
	uint8_t *bytes;
	size_t slot_count, max_entries, max_bytes;
	struct hash_key key;
	/* Apart from the above, which every lookup reads. The first two include removed entries. */
	char padding[64];
	atomic_size_t entries_used, bytes_used, count;
};

enum put { PUT_ADDED, PUT_KNOWN, PUT_FULL };

void table_init(struct table *table, size_t max_entries, size_t max_bytes);
void table_fini(struct table *table);
/* What an entry takes of `max_bytes`. */
size_t table_item_bytes(size_t key_len, size_t context_len);
bool table_has_room(const struct table *table, size_t entries, size_t bytes);
size_t table_memory(const struct table *table);

/* NULL if it is absent. */
const struct set_entry *table_find(const struct table *table, struct span key);
/* A key that is present keeps what it has. */
enum put table_put(struct table *table, const struct item *item);
/* Returns whether it was present. */
bool table_remove(struct table *table, struct span key);
/* Goes through all entries, removed ones too. `*cursor` starts at 0. NULL at the end. */
struct set_entry *table_next(const struct table *table, size_t *cursor);

static inline struct item entry_item(const struct set_entry *entry)
{
	return (struct item){ { entry->bytes, entry->key_len },
			      { entry->bytes + entry->key_len, entry->context_len },
			      entry->reputation };
}

/* Zeroed, and on huge pages if it is large. Untouched parts take no memory. */
void *table_memory_take(size_t bytes);
void table_memory_release(void *memory, size_t bytes);
