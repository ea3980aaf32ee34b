#include "datasets/dataset.h"

#include <stdlib.h>

#include "base/heap.h"
#include "datasets/feed.h"

/* How a `memcap` is shared out: an entry takes two slots of 8 bytes, and is taken to need 48 more. */
enum { ENTRY_BYTES = 48, MEMCAP_BYTES_AN_ENTRY = 64, MIN_GROWTH = 1024 };

static void take_feed(struct dataset *set, const struct feed *feed)
{
	set->stamp = feed->stamp;
	set->written_at = feed->written_at;
	set->ends_within_line = feed->ends_within_line;
	set->has_room_for_rules = false;
}

struct dataset *dataset_create(const struct set_definition *definition, FILE *report, struct error *error)
{
	struct feed feed;
	if (!feed_read(definition, &feed, report, error))
		return NULL;
	struct dataset *set = heap_zalloc(1, sizeof *set);
	set->contents = feed.contents;
	set->definition = definition_copy(definition, &set->pool);
	take_feed(set, &feed);
	return dataset_share(set);
}

struct dataset *dataset_share(struct dataset *set)
{
	set->owners++;
	return set;
}

void dataset_release(struct dataset *set)
{
	if (--set->owners)
		return;
	contents_destroy(set->contents);
	contents_destroy(set->changes);
	pool_free(&set->pool);
	free(set);
}

/* Returns the old contents, which no worker uses any longer. */
static struct contents *publish(struct dataset *set, struct contents *contents,
				const struct set_readers *readers)
{
	struct contents *old = atomic_exchange(&set->contents, contents);
	if (readers)
		readers->wait(readers->user);
	return old;
}

static void note_change(struct dataset *set, struct span key)
{
	if (!set_type_is_address(set->definition.type))
		return;
	if (!set->changes)
		set->changes =
			contents_create(set->definition.type, MIN_GROWTH, (size_t)MIN_GROWTH * ENTRY_BYTES);
	contents_put_growing(&set->changes, &(struct item){ key });
}

static void note_missing(struct dataset *set, const struct contents *from, const struct contents *in)
{
	size_t cursor = 0;
	for (const struct set_entry *entry; (entry = table_next(&from->table, &cursor));) {
		const struct set_entry *other = table_find(&in->table, entry_item(entry).key);
		if (entry->is_present && (!other || other->reputation != entry->reputation))
			note_change(set, entry_item(entry).key);
	}
}

static void replace(struct dataset *set, struct contents *contents, const struct set_readers *readers)
{
	struct contents *old = publish(set, contents, readers);
	if (set_type_is_address(set->definition.type)) {
		note_missing(set, old, contents);
		note_missing(set, contents, old);
	}
	contents_destroy(old);
}

static void resize(struct dataset *set, size_t more_entries, size_t more_bytes,
		   const struct set_readers *readers)
{
	struct contents *copy = contents_copy(set->contents, more_entries, more_bytes);
	struct contents *old = publish(set, copy, readers);
	contents_catch_up(copy, old);
	contents_destroy(old);
}

bool dataset_is_stale(const struct dataset *set)
{
	return !*set->definition.save && feed_stamp(&set->definition) != set->stamp;
}

static bool looks_whole(const struct dataset *set, const struct feed *feed, struct error *error)
{
	const size_t old_count = set->contents->table.count, count = feed->contents->table.count;
	const char *path = set->definition.load;
	if (count * 2 < old_count)
		return count ? error_set(error, "%s has %zu entries, under half of the %zu in force", path,
					 count, old_count)
			     : error_set(error, "%s has no entries", path);
	/* JSON shows by itself that it is whole. */
	return !feed->ends_within_line || set->ends_within_line || !old_count || *set->definition.value_key ||
	       error_set(error, "%s stops in the middle of a line, as a broken download does", path);
}

bool dataset_reload(struct dataset *set, bool is_forced, const struct set_readers *readers, FILE *report,
		    struct error *error)
{
	struct feed feed;
	struct error doubt;
	if (!*set->definition.load)
		return error_set(error, "it has no file to load");
	if (!feed_read(&set->definition, &feed, report, error))
		return false;
	if (!is_forced && !looks_whole(set, &feed, &doubt)) {
		contents_destroy(feed.contents);
		return error_set(error, "%.400s; if that is meant, use --force", doubt.text);
	}
	replace(set, feed.contents, readers);
	take_feed(set, &feed);
	dataset_tend(set, readers);
	return true;
}

bool dataset_add(struct dataset *set, const struct item *item, const struct set_readers *readers)
{
	enum put result;
	while ((result = contents_put(set->contents, item)) == PUT_FULL) {
		const size_t more = MIN_GROWTH + set->contents->table.count / 8;
		resize(set, more, more * ENTRY_BYTES + table_item_bytes(item->key.len, item->context.len),
		       readers);
	}
	if (result == PUT_ADDED)
		note_change(set, item->key);
	return result == PUT_ADDED;
}

bool dataset_remove(struct dataset *set, struct span key)
{
	const bool was_there = table_remove(&set->contents->table, key);
	if (was_there)
		note_change(set, key);
	return was_there;
}

void dataset_clear(struct dataset *set, const struct set_readers *readers)
{
	replace(set, contents_create(set->definition.type, 0, 0), readers);
	set->has_room_for_rules = false;
	dataset_tend(set, readers);
}

void dataset_tend(struct dataset *set, const struct set_readers *readers)
{
	const struct table *table = &set->contents->table;
	const size_t count = table->count, removed = table->entries_used - count;
	const bool is_cluttered =
		removed > count / 4 && !table_has_room(table, table->max_entries / 4, table->max_bytes / 4);
	if (!set->is_written || (set->has_room_for_rules && !is_cluttered))
		return;
	/* What is in the set counts against the memcap, or a `state` would grow by that much at each start.
	 */
	const size_t most = set->definition.memcap / MEMCAP_BYTES_AN_ENTRY,
		     more = most - min_u64(most, count);
	resize(set, more, more * ENTRY_BYTES, readers);
	set->has_room_for_rules = true;
}
