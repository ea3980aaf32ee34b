#include "rules/store.h"

#include <stdalign.h>
#include <stdlib.h>

#include "weir/heap.h"

enum { POOL_BLOCK = 256 * 1024, DICTIONARY_FIRST_CAPACITY = 64 };

struct pool_block {
	struct pool_block *next;
	alignas(max_align_t) uint8_t bytes[];
};

void *pool_alloc(struct pool *pool, size_t size)
{
	size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
	if (!pool->blocks || size > pool->room) {
		pool->room = max_u64(size, POOL_BLOCK);
		struct pool_block *block = heap_zalloc(1, sizeof *block + pool->room);
		block->next = pool->blocks;
		pool->blocks = block;
	}
	pool->room -= size;
	return pool->blocks->bytes + pool->room;
}

void *pool_copy(struct pool *pool, const void *data, size_t size)
{
	void *copy = pool_alloc(pool, size + 1);
	return size ? memcpy(copy, data, size) : copy;
}

char *pool_string(struct pool *pool, const char *text)
{
	return pool_copy(pool, text, strlen(text));
}

void pool_free(struct pool *pool)
{
	while (pool->blocks) {
		struct pool_block *block = pool->blocks;
		pool->blocks = block->next;
		free(block);
	}
	pool->room = 0;
}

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
