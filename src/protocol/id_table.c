#include "protocol/id_table.h"

#include "protocol/worker.h"

enum { MAX_RETIRED = 64, MIN_BUCKETS = 8, MAX_BUCKETS = ARENA_LARGEST / sizeof(struct id_entry *) };

static struct id_entry **bucket_of(const struct parse *parse, const struct id_table *table, uint64_t id)
{
	return &table->buckets[hash_bytes(&parse->worker->key, &id, sizeof id) & (table->bucket_count - 1)];
}

static void hash_in(const struct parse *parse, struct id_table *table, struct id_entry *entry)
{
	struct id_entry **bucket = bucket_of(parse, table, entry->id);
	entry->next_in_bucket = *bucket;
	*bucket = entry;
}

static void hash_out(const struct parse *parse, struct id_table *table, const struct id_entry *entry)
{
	struct id_entry **link = bucket_of(parse, table, entry->id);
	while (*link != entry)
		link = &(*link)->next_in_bucket;
	*link = entry->next_in_bucket;
}

static void enqueue(struct id_table *table, struct id_entry *entry)
{
	struct id_queue *queue = entry->is_retired ? &table->retired : &table->live;
	entry->older = queue->newest;
	entry->newer = NULL;
	*(queue->newest ? &queue->newest->newer : &queue->oldest) = entry;
	queue->newest = entry;
	queue->count++;
}

static void dequeue(struct id_table *table, const struct id_entry *entry)
{
	struct id_queue *queue = entry->is_retired ? &table->retired : &table->live;
	*(entry->older ? &entry->older->newer : &queue->oldest) = entry->newer;
	*(entry->newer ? &entry->newer->older : &queue->newest) = entry->older;
	queue->count--;
}

void *id_table_find(const struct parse *parse, struct id_table *table, uint64_t id)
{
	struct id_entry *entry = table->buckets ? *bucket_of(parse, table, id) : NULL;
	while (entry && entry->id != id)
		entry = entry->next_in_bucket;
	if (entry && entry->newer) {
		dequeue(table, entry);
		enqueue(table, entry);
	}
	return entry;
}

static bool make_room(struct parse *parse, struct id_table *table)
{
	if (table->live.count + table->retired.count < table->bucket_count ||
	    table->bucket_count == MAX_BUCKETS)
		return true;
	const size_t count = max_u64(2 * (size_t)table->bucket_count, MIN_BUCKETS);
	struct id_entry **buckets = parse_zalloc(parse, count * sizeof(struct id_entry *));
	if (!buckets)
		return false;
	arena_free(parse->arena, table->buckets);
	table->buckets = buckets;
	table->bucket_count = (uint32_t)count;
	for (struct id_entry *entry = table->live.oldest; entry; entry = entry->newer)
		hash_in(parse, table, entry);
	for (struct id_entry *entry = table->retired.oldest; entry; entry = entry->newer)
		hash_in(parse, table, entry);
	return true;
}

void *id_table_add(struct parse *parse, struct id_table *table, uint64_t id, size_t size)
{
	struct id_entry *entry = make_room(parse, table) ? parse_zalloc(parse, size) : NULL;
	if (!entry)
		return NULL;
	entry->id = id;
	hash_in(parse, table, entry);
	enqueue(table, entry);
	return entry;
}

void id_table_renumber(const struct parse *parse, struct id_table *table, struct id_entry *entry, uint64_t id)
{
	hash_out(parse, table, entry);
	entry->id = id;
	hash_in(parse, table, entry);
}

void id_table_retire(struct id_table *table, struct id_entry *entry)
{
	dequeue(table, entry);
	entry->is_retired = true;
	enqueue(table, entry);
}

void id_table_remove(struct parse *parse, struct id_table *table, struct id_entry *entry)
{
	hash_out(parse, table, entry);
	dequeue(table, entry);
	arena_free(parse->arena, entry);
}

void *id_table_surplus(const struct id_table *table, uint64_t max_live)
{
	if (table->retired.count >= MAX_RETIRED)
		return table->retired.oldest;
	return table->live.count >= max_live ? table->live.oldest : NULL;
}

void *id_table_any(const struct id_table *table)
{
	return table->retired.oldest ? table->retired.oldest : table->live.oldest;
}

void id_table_fini(struct parse *parse, struct id_table *table)
{
	for (struct id_entry *entry; (entry = id_table_any(table));)
		id_table_remove(parse, table, entry);
	arena_free(parse->arena, table->buckets);
	*table = (struct id_table){ 0 };
}
