/*
 * The flow table's memory. Room for `flow.capacity` entries is reserved at start but touched only on use,
 * freed entries first. The index is at most half full.
 *
 * An index for a million flows would spread a few thousand over as many pages. So a small one serves first.
 * Before it fills, each new flow enters a few of the others into one GROWTH times its size, which takes over
 * once it has them all.
 */
#include <stdlib.h>

#include "base/heap.h"
#include "base/pages.h"
#include "flow/table_parts.h"

/* Growth starts at 4 flows a bucket, and so ends before there are 5. */
enum { GROWTH = 8, MIN_BUCKETS = 1024, GROW_AT = 4, MOVED_AT_ONCE = 8 };

size_t flow_table_bytes_a_flow(void)
{
	return sizeof(struct entry) + sizeof(struct link) + sizeof(uint32_t) +
	       4 * sizeof(struct bucket) / SLOTS;
}

struct flow_table *flow_table_create(const struct settings *settings, struct counters *counters,
				     flow_end_fn *on_end, void *user)
{
	size_t entries = settings->flow_capacity + 1, largest = 1;
	while (largest * SLOTS < 2 * entries)
		largest *= 2;
	/* The indexes lie one after another, the smallest first. */
	size_t smallest = largest, buckets = largest;
	for (; smallest / GROWTH >= MIN_BUCKETS; buckets += smallest)
		smallest /= GROWTH;
	size_t size = buckets * sizeof(struct bucket) +
		      entries * (sizeof(struct entry) + sizeof(struct link) + sizeof(uint32_t));
	struct bucket *memory = pages_reserve(size);
	if (!memory)
		return NULL;
	if (settings->worker_prefault)
		pages_prefault(memory, size);
	struct flow_table *table = heap_zalloc(1, sizeof *table);
	*table = (struct flow_table){
		.index = { memory, (uint32_t)smallest - 1 },
		.entries = (struct entry *)(memory + buckets),
		.largest_mask = (uint32_t)largest - 1,
		.capacity = (uint32_t)settings->flow_capacity,
		.by_vlan = settings->flow_vlan,
		.settings = settings,
		.counters = counters,
		.on_end = on_end,
		.user = user,
		.memory = memory,
		.memory_size = size,
	};
	table->links = (struct link *)(table->entries + entries);
	table->finished = (uint32_t *)(table->links + entries);
	hash_key_init(&table->key);
	if (barred_init(&table->barred, settings->flow_capacity))
		return table;
	flow_table_destroy(table);
	return NULL;
}

static size_t histories_size(const struct flow_table *table)
{
	return (table->capacity + (size_t)1) * sizeof *table->histories;
}

void flow_table_destroy(struct flow_table *table)
{
	if (!table)
		return;
	pages_release(table->memory, table->memory_size);
	if (table->histories)
		pages_release(table->histories, histories_size(table));
	barred_fini(&table->barred);
	free(table);
}

uint32_t flow_index(const struct flow_table *table, const struct flow *flow)
{
	return (uint32_t)(CONTAINER_OF(flow, struct entry, flow) - table->entries);
}

static struct index next_index(const struct flow_table *table)
{
	return (struct index){ table->index.buckets + table->index.mask + 1,
			       (table->index.mask + 1) * GROWTH - 1 };
}

static void grow(struct flow_table *table)
{
	struct index next = next_index(table);
	for (unsigned i = 0; i < MOVED_AT_ONCE && table->moved < table->touched; i++) {
		const struct flow *flow = flow_at(table, ++table->moved);
		if (is_in_use(flow))
			index_add(&next, flow->hash, table->moved);
	}
	if (table->moved == table->touched) {
		table->index = next;
		table->moved = 0;
	}
}

/* Makes a change to the index, and to the next if that has come as far. */
static void reindex(struct flow_table *table, uint32_t entry,
		    void (*change)(struct index *, uint32_t, uint32_t))
{
	struct index next = next_index(table);
	change(&table->index, flow_at(table, entry)->hash, entry);
	if (UNLIKELY(entry <= table->moved))
		change(&next, flow_at(table, entry)->hash, entry);
}

void table_index(struct flow_table *table, uint32_t entry)
{
	reindex(table, entry, index_add);
	if (UNLIKELY(table->touched / GROW_AT > table->index.mask) && table->index.mask < table->largest_mask)
		grow(table);
}

void table_unindex(struct flow_table *table, uint32_t entry)
{
	reindex(table, entry, index_remove);
}

bool flow_table_keep_history(struct flow_table *table)
{
	table->histories = pages_reserve(histories_size(table));
	return table->histories;
}

struct flow_history *flow_history(const struct flow_table *table, const struct flow *flow)
{
	const size_t entry = ((uintptr_t)flow - (uintptr_t)table->entries) / sizeof *table->entries;
	return table->histories && entry <= table->capacity ? &table->histories[entry] : NULL;
}

bool flow_table_is_flushing(const struct flow_table *table)
{
	return table->is_flushing;
}

void flow_table_flush(struct flow_table *table)
{
	table->is_flushing = true;
	table_retire_all(table);
	if (table->touched)
		memset(table->index.buckets, 0, (table->index.mask + 1) * sizeof(struct bucket));
	if (table->moved)
		memset(next_index(table).buckets, 0, (next_index(table).mask + 1) * sizeof(struct bucket));
	memset(table->queues, 0, sizeof table->queues);
	barred_clear(&table->barred);
	table->touched = table->count = table->freed = table->moved = table->finished_count = 0;
	table->is_flushing = false;
}

size_t flow_table_count(const struct flow_table *table)
{
	return table->count;
}
