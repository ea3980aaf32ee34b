/*
 * A named set that rules look values up in. Workers read it, and may add and remove entries, without a lock.
 * Only the main thread replaces its contents: it publishes the new ones, waits until every worker has
 * finished the burst that it was in, and frees the old.
 */
#pragma once

#include <time.h>

#include "datasets/contents.h"
#include "datasets/definition.h"

struct dataset {
	struct contents *_Atomic contents;
	struct set_definition definition;
	struct pool pool;
	atomic_uint owners;	/* rule lists; an unchanged set lives on across a reload */
	atomic_bool is_written; /* by some rule, so it needs its `memcap` of room */

	/* The main thread's. */
	bool has_room_for_rules;
	uint64_t stamp;
	time_t written_at;
	bool ends_within_line;
	struct contents
		*changes; /* of a set of addresses: those that came or went. NULL for none; take it at will */
	_Atomic uint64_t hits;
};

/* The workers, as far as a set needs to know them. */
struct set_readers {
	/* Returns once none of them can hold a pointer that was replaced before the call. */
	void (*wait)(void *user);
	void *user;
};

struct dataset *dataset_create(const struct set_definition *definition, FILE *report, struct error *error);
struct dataset *dataset_share(struct dataset *set);
void dataset_release(struct dataset *set);

/* A worker may use them until the end of its burst. */
static inline struct contents *dataset_contents(const struct dataset *set)
{
	return atomic_load_explicit(&set->contents, memory_order_acquire);
}

/* The rest are for the main thread. `readers` is NULL for a set that has none yet. */

/* Whether it is a feed, and not a record of the traffic, and its file is no longer the one that was read. */
bool dataset_is_stale(const struct dataset *set);
/* Reads the files again. Unless `is_forced`, one that looks like a failed download leaves the set as it was.
 */
bool dataset_reload(struct dataset *set, bool is_forced, const struct set_readers *readers, FILE *report,
		    struct error *error);
/* Returns whether the entry is new. */
bool dataset_add(struct dataset *set, const struct item *item, const struct set_readers *readers);
/* Returns whether it was there. */
bool dataset_remove(struct dataset *set, struct span key);
void dataset_clear(struct dataset *set, const struct set_readers *readers);
/* Gives a set that rules write to its room, and wins back that of removed entries. Call it now and then. */
void dataset_tend(struct dataset *set, const struct set_readers *readers);
