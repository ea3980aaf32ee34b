/*
 * What a connection has open, by number: streams, files, requests. Each entry is live, or retired: over, but
 * kept a while for what may still be on its way.
 */
#pragma once

#include "protocol/protocol.h"

/* The first member of whatever is kept. */
struct id_entry {
	uint64_t id;
	struct id_entry *next_in_bucket, *older, *newer;
	bool is_retired;
};

/* Starts zeroed. */
struct id_table {
	struct id_entry **buckets;
	uint32_t bucket_count;
	struct id_queue {
		struct id_entry *oldest, *newest;
		uint32_t count;
	} live, retired;
};

/* NULL if there is none. Finding an entry counts as using it. */
void *id_table_find(const struct parse *parse, struct id_table *table, uint64_t id);
/* A zeroed, live entry of `size` bytes for an id that has none. NULL if there is no memory. */
void *id_table_add(struct parse *parse, struct id_table *table, uint64_t id, size_t size);
/* `id` must have no entry. */
void id_table_renumber(const struct parse *parse, struct id_table *table, struct id_entry *entry,
		       uint64_t id);
void id_table_retire(struct id_table *table, struct id_entry *entry);
/* Frees the entry. */
void id_table_remove(struct parse *parse, struct id_table *table, struct id_entry *entry);
/* An entry to remove before another is added, or NULL: the longest idle of too many retired or live ones. */
void *id_table_surplus(const struct id_table *table, uint64_t max_live);
/* For emptying the table; NULL once it is. */
void *id_table_any(const struct id_table *table);
/* Frees the entries that are left too. */
void id_table_fini(struct parse *parse, struct id_table *table);
