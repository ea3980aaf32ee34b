#include "datasets/table.h"

#include <stdlib.h>

#include "base/heap.h"
#include "base/pages.h"

/* Places count in units, and the first unit stays unused, so that no slot in use is 0. */
enum { UNIT = 4, PLACE_BITS = 32 };
#define MAX_TABLE_BYTES ((size_t)UINT32_MAX * UNIT)

void *table_memory_take(size_t bytes)
{
	return bytes < HUGE_PAGE ? heap_zalloc(1, bytes) : pages_zalloc(1, bytes);
}

void table_memory_release(void *memory, size_t bytes)
{
	if (bytes < HUGE_PAGE)
		free(memory);
	else
		pages_release(memory, bytes);
}

void table_init(struct table *table, size_t max_entries, size_t max_bytes)
{
	/* Half of the slots stay empty, so that a search for an absent key ends within a cache line or two.
	 */
	*table = (struct table){ .slot_count = 2 * max_entries + 1,
				 .max_entries = max_entries,
				 .max_bytes = min_u64(max_bytes + UNIT, MAX_TABLE_BYTES),
				 .bytes_used = UNIT };
	table->slots = table_memory_take(table->slot_count * sizeof *table->slots);
	table->bytes = table_memory_take(table->max_bytes);
	hash_key_init(&table->key);
}

void table_fini(struct table *table)
{
	table_memory_release((void *)table->slots, table->slot_count * sizeof *table->slots);
	table_memory_release(table->bytes, table->max_bytes);
}

size_t table_item_bytes(size_t key_len, size_t context_len)
{
	return (sizeof(struct set_entry) + key_len + context_len + UNIT - 1) / UNIT * UNIT;
}

bool table_has_room(const struct table *table, size_t entries, size_t bytes)
{
	return table->entries_used + entries <= table->max_entries &&
	       table->bytes_used + bytes <= table->max_bytes;
}

size_t table_memory(const struct table *table)
{
	return table->slot_count * sizeof *table->slots + min_u64(table->bytes_used, table->max_bytes);
}

static struct set_entry *entry_in(const struct table *table, uint64_t slot)
{
	return (struct set_entry *)(table->bytes + (size_t)(uint32_t)slot * UNIT);
}

struct search {
	struct span key;
	uint32_t tag;
	size_t index;
};

static struct search search_begin(const struct table *table, struct span key)
{
	const uint64_t hash = hash_bytes(&table->key, key.data, key.len);
	return (struct search){ key, (uint32_t)hash,
				(size_t)((unsigned __int128)hash * table->slot_count >> 64) };
}

/* Stops at the key's slot or an empty one, and returns what that holds. */
static uint64_t search_on(const struct table *table, struct search *search)
{
	for (;; search->index = search->index + 1 < table->slot_count ? search->index + 1 : 0) {
		const uint64_t slot =
			atomic_load_explicit(&table->slots[search->index], memory_order_acquire);
		if (!slot || (slot >> PLACE_BITS == search->tag &&
			      span_equal(entry_item(entry_in(table, slot)).key, search->key)))
			return slot;
	}
}

static struct set_entry *entry_of(const struct table *table, struct span key)
{
	struct search search = search_begin(table, key);
	const uint64_t slot = search_on(table, &search);
	return slot ? entry_in(table, slot) : NULL;
}

const struct set_entry *table_find(const struct table *table, struct span key)
{
	const struct set_entry *entry = entry_of(table, key);
	return entry && entry->is_present ? entry : NULL;
}

/* Returns the slot's value for a new entry, or 0 if there is no room. */
static uint64_t entry_append(struct table *table, const struct item *item, uint32_t tag)
{
	const size_t size = table_item_bytes(item->key.len, item->context.len);
	if (item->key.len > MAX_ENTRY_KEY || item->context.len > MAX_ENTRY_CONTEXT ||
	    !table_has_room(table, 1, size))
		return 0;
	const size_t place = atomic_fetch_add(&table->bytes_used, size);
	if (atomic_fetch_add(&table->entries_used, 1) >= table->max_entries ||
	    place + size > table->max_bytes)
		return 0;
	struct set_entry *entry = entry_in(table, place / UNIT);
	entry->key_len = (uint16_t)item->key.len;
	entry->context_len = (uint16_t)item->context.len;
	entry->reputation = item->reputation;
	atomic_init(&entry->is_present, true);
	if (item->key.len)
		memcpy(entry->bytes, item->key.data, item->key.len);
	if (item->context.len)
		memcpy(entry->bytes + item->key.len, item->context.data, item->context.len);
	return (uint64_t)tag << PLACE_BITS | place / UNIT;
}

enum put table_put(struct table *table, const struct item *item)
{
	struct search search = search_begin(table, item->key);
	for (uint64_t fresh = 0;;) {
		uint64_t slot = search_on(table, &search);
		struct set_entry *known = slot ? entry_in(table, slot) : NULL;
		if (known && known->is_present)
			return PUT_KNOWN;
		if (known && known->reputation == item->reputation && !known->context_len &&
		    !item->context.len) {
			if (atomic_exchange(&known->is_present, true))
				return PUT_KNOWN;
			break;
		}
		if (!fresh && !(fresh = entry_append(table, item, search.tag)))
			return PUT_FULL;
		if (atomic_compare_exchange_strong(&table->slots[search.index], &slot, fresh))
			break;
	}
	table->count++;
	return PUT_ADDED;
}

bool table_remove(struct table *table, struct span key)
{
	struct set_entry *entry = entry_of(table, key);
	if (!entry || !atomic_exchange(&entry->is_present, false))
		return false;
	table->count--;
	return true;
}

struct set_entry *table_next(const struct table *table, size_t *cursor)
{
	while (*cursor < table->slot_count) {
		const uint64_t slot = atomic_load_explicit(&table->slots[(*cursor)++], memory_order_acquire);
		if (slot)
			return entry_in(table, slot);
	}
	return NULL;
}
