#include "base/dictionary.h"

#include <stdlib.h>

#include "base/heap.h"

enum { DICTIONARY_FIRST_CAPACITY = 64 };

/* The key's entry, or the empty one where it belongs. */
static struct dictionary_entry *entry_find(const struct dictionary *dictionary, struct span key,
					   uint64_t hash)
{
	for (size_t i = hash;; i++) {
		struct dictionary_entry *entry = &dictionary->entries[i & (dictionary->capacity - 1)];
		if (!entry->key.data || (entry->hash == hash && span_equal(entry->key, key)))
			return entry;
	}
}

static void dictionary_grow(struct dictionary *dictionary)
{
	struct dictionary_entry *old = dictionary->entries;
	size_t old_capacity = dictionary->capacity;
	if (!old_capacity)
		hash_key_init(&dictionary->secret);
	dictionary->capacity = old_capacity ? 2 * old_capacity : DICTIONARY_FIRST_CAPACITY;
	dictionary->entries = heap_zalloc(dictionary->capacity, sizeof *old);
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].key.data)
			*entry_find(dictionary, old[i].key, old[i].hash) = old[i];
	free(old);
}

void *dictionary_get(const struct dictionary *dictionary, struct span key)
{
	if (!dictionary->count)
		return NULL;
	return entry_find(dictionary, key, hash_bytes(&dictionary->secret, key.data, key.len))->value;
}

void **dictionary_slot(struct dictionary *dictionary, struct span key)
{
	if (2 * dictionary->count >= dictionary->capacity)
		dictionary_grow(dictionary);
	uint64_t hash = hash_bytes(&dictionary->secret, key.data, key.len);
	struct dictionary_entry *entry = entry_find(dictionary, key, hash);
	if (!entry->key.data) {
		entry->key = (struct span){ pool_copy(&dictionary->keys, key.data, key.len), key.len };
		entry->hash = hash;
		dictionary->count++;
	}
	return &entry->value;
}

void dictionary_clear(struct dictionary *dictionary)
{
	free(dictionary->entries);
	pool_free(&dictionary->keys);
	*dictionary = (struct dictionary){ 0 };
}
