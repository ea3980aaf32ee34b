#include "keywords/tally.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/heap.h"

#ifdef __x86_64__
#define WIDE_ATOMICS __attribute__((target("cx16")))
#else
#define WIDE_ATOMICS
#endif

enum { BUCKET_ENTRIES = 8, US_PER_MS = 1000 };

#define MAX_UNTIL (UINT64_MAX >> TALLY_COUNT_BITS)

union entry {
	struct {
		uint64_t hash;
		uint64_t state; /* the expiry above the count, so that states compare by expiry */
	};
	unsigned __int128 whole;
};

struct match_shared {
	struct hash_key secret;
	size_t bucket_count;
	union entry *entries[TALLY_TABLES];
};

struct match_shared *match_shared_create(const struct settings *settings)
{
	struct match_shared *shared = heap_zalloc(1, sizeof *shared);
	hash_key_init(&shared->secret);
	shared->bucket_count = settings->match_table_entries / BUCKET_ENTRIES;
	for (int table = 0; table < TALLY_TABLES; table++)
		shared->entries[table] =
			heap_zalloc(shared->bucket_count * BUCKET_ENTRIES, sizeof(union entry));
	return shared;
}

void match_shared_destroy(struct match_shared *shared)
{
	for (int table = 0; shared && table < TALLY_TABLES; table++)
		free(shared->entries[table]);
	free(shared);
}

/* The hash is read twice, so that the state between cannot be another key's. */
static union entry entry_load(const union entry *entry)
{
	union entry copy;
	do {
		copy.hash = __atomic_load_n(&entry->hash, __ATOMIC_ACQUIRE);
		copy.state = __atomic_load_n(&entry->state, __ATOMIC_ACQUIRE);
	} while (copy.hash != __atomic_load_n(&entry->hash, __ATOMIC_ACQUIRE));
	return copy;
}

/*
 * The key's entry, or else the one to take for it, and what that held. The choice does not depend on the
 * time, so two workers that bring one new key choose alike, and the slower one then finds it.
 */
static union entry *entry_find(const struct match_shared *shared, enum tally_table table, uint64_t hash,
			       union entry *seen)
{
	size_t bucket = (unsigned __int128)hash * shared->bucket_count >> 64;
	union entry *entries = &shared->entries[table][bucket * BUCKET_ENTRIES], *choice = NULL;
	for (int i = 0; i < BUCKET_ENTRIES; i++) {
		union entry entry = entry_load(&entries[i]);
		if (!choice || entry.hash == hash || entry.state < seen->state) {
			choice = &entries[i];
			*seen = entry;
		}
		if (entry.hash == hash)
			break;
	}
	return choice;
}

static struct tally tally_of(union entry entry, uint64_t now_ms)
{
	struct tally tally = { entry.state >> TALLY_COUNT_BITS, entry.state & MAX_TALLY_COUNT };
	return tally.until_ms >= now_ms ? tally : (struct tally){ 0 };
}

/* Mirrored copies are counted apart, so that they change no verdict on the traffic that they copy. */
static uint64_t hash_of(const struct match *match, const struct tally_key *key)
{
	bool is_mirrored = match->flow ? match->flow->is_mirrored
				       : match->packet && match->packet->flags & PACKET_MIRRORED;
	return hash_bytes(&match->worker->shared->secret, key, sizeof *key) ^ is_mirrored;
}

struct tally tally_read(const struct match *match, enum tally_table table, const struct tally_key *key)
{
	const struct match_shared *shared = match->worker->shared;
	uint64_t hash = hash_of(match, key);
	union entry seen;
	entry_find(shared, table, hash, &seen);
	return seen.hash == hash ? tally_of(seen, match->time_us / US_PER_MS) : (struct tally){ 0 };
}

WIDE_ATOMICS struct tally tally_update(const struct match *match, enum tally_table table,
				       const struct tally_key *key, tally_fn *next, const void *argument)
{
	const struct match_shared *shared = match->worker->shared;
	uint64_t hash = hash_of(match, key), now_ms = match->time_us / US_PER_MS;
	for (;;) {
		union entry seen;
		union entry *entry = entry_find(shared, table, hash, &seen);
		struct tally held = tally_of(seen, now_ms);
		bool is_new = seen.hash != hash;
		struct tally tally = next(is_new ? (struct tally){ 0 } : held, argument, now_ms);
		union entry stored = { { hash, min_u64(tally.until_ms, MAX_UNTIL) << TALLY_COUNT_BITS |
						       tally.count } };
		/* A count that has reached its top stops being written, so a flood does not bounce the cache
		 * line. */
		if (stored.whole == seen.whole || (is_new && !stored.state))
			return tally;
		if (!__sync_bool_compare_and_swap(&entry->whole, seen.whole, stored.whole))
			continue;
		if (is_new && held.count)
			COUNT(match->worker->counters, match_table_evicted);
		return tally;
	}
}
