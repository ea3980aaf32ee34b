#include "keywords/threshold_table.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/heap.h"

#ifdef __x86_64__
#define WIDE_ATOMICS __attribute__((target("cx16")))
#else
#define WIDE_ATOMICS
#endif

enum { BUCKET_ENTRIES = 8, US_PER_MS = 1000 };

#define MAX_UNTIL (UINT64_MAX >> ENTRY_COUNT_BITS)

union slot {
	struct {
		uint64_t hash;
		uint64_t state; /* the expiry above the count, so that states compare by expiry */
	};
	unsigned __int128 whole;
};

struct match_shared {
	struct hash_key secret;
	size_t bucket_count;
	union slot *slots[THRESHOLD_TABLES];
};

struct match_shared *match_shared_create(const struct settings *settings)
{
	struct match_shared *shared = heap_zalloc(1, sizeof *shared);
	hash_key_init(&shared->secret);
	shared->bucket_count = settings->match_table_entries / BUCKET_ENTRIES;
	for (int table = 0; table < THRESHOLD_TABLES; table++)
		shared->slots[table] = heap_zalloc(shared->bucket_count * BUCKET_ENTRIES, sizeof(union slot));
	return shared;
}

void match_shared_destroy(struct match_shared *shared)
{
	for (int table = 0; shared && table < THRESHOLD_TABLES; table++)
		free(shared->slots[table]);
	free(shared);
}

/* The hash is read twice, so that the state between cannot be another key's. */
static union slot slot_load(const union slot *slot)
{
	union slot copy;
	do {
		copy.hash = __atomic_load_n(&slot->hash, __ATOMIC_ACQUIRE);
		copy.state = __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE);
	} while (copy.hash != __atomic_load_n(&slot->hash, __ATOMIC_ACQUIRE));
	return copy;
}

/*
 * The key's slot, or else the one to take for it, and what that held. The choice does not depend on the
 * time, so two workers that bring one new key choose alike, and the slower one then finds it.
 */
static union slot *slot_find(const struct match_shared *shared, enum threshold_table table, uint64_t hash,
			     union slot *seen)
{
	size_t bucket = (unsigned __int128)hash * shared->bucket_count >> 64;
	union slot *slots = &shared->slots[table][bucket * BUCKET_ENTRIES], *choice = NULL;
	for (int i = 0; i < BUCKET_ENTRIES; i++) {
		union slot slot = slot_load(&slots[i]);
		if (!choice || slot.hash == hash || slot.state < seen->state) {
			choice = &slots[i];
			*seen = slot;
		}
		if (slot.hash == hash)
			break;
	}
	return choice;
}

static struct threshold_entry entry_of(union slot slot, uint64_t now_ms)
{
	struct threshold_entry entry = { slot.state >> ENTRY_COUNT_BITS, slot.state & MAX_ENTRY_COUNT };
	return entry.until_ms >= now_ms ? entry : (struct threshold_entry){ 0 };
}

/* Mirrored copies are counted apart, so that they change no verdict on the traffic that they copy. */
static uint64_t hash_of(const struct match *match, const struct threshold_key *key)
{
	bool is_mirrored = match->flow ? match->flow->is_mirrored
				       : match->packet && match->packet->flags & PACKET_MIRRORED;
	return hash_bytes(&match->worker->shared->secret, key, sizeof *key) ^ is_mirrored;
}

struct threshold_entry threshold_table_read(const struct match *match, enum threshold_table table,
					    const struct threshold_key *key)
{
	const struct match_shared *shared = match->worker->shared;
	uint64_t hash = hash_of(match, key);
	union slot seen;
	slot_find(shared, table, hash, &seen);
	return seen.hash == hash ? entry_of(seen, match->time_us / US_PER_MS) : (struct threshold_entry){ 0 };
}

WIDE_ATOMICS struct threshold_entry threshold_table_update(const struct match *match,
							   enum threshold_table table,
							   const struct threshold_key *key,
							   threshold_entry_fn *next, const void *argument)
{
	const struct match_shared *shared = match->worker->shared;
	uint64_t hash = hash_of(match, key), now_ms = match->time_us / US_PER_MS;
	for (;;) {
		union slot seen;
		union slot *slot = slot_find(shared, table, hash, &seen);
		struct threshold_entry held = entry_of(seen, now_ms);
		bool is_new = seen.hash != hash;
		struct threshold_entry entry =
			next(is_new ? (struct threshold_entry){ 0 } : held, argument, now_ms);
		union slot stored = { { hash, min_u64(entry.until_ms, MAX_UNTIL) << ENTRY_COUNT_BITS |
						      entry.count } };
		/* A count that has reached its top stops being written, so a flood does not bounce the cache
		 * line. */
		if (stored.whole == seen.whole || (is_new && !stored.state))
			return entry;
		if (!__sync_bool_compare_and_swap(&slot->whole, seen.whole, stored.whole))
			continue;
		if (is_new && held.count)
			COUNT(match->worker->counters, match_table_evicted);
		return entry;
	}
}

void match_shared_save(const struct match_shared *shared, uint64_t now_us, struct saver *saver)
{
	save_begin(saver, SAVED_THRESHOLD_SECRET);
	for (size_t i = 0; i < COUNT_OF(shared->secret.word); i++)
		save_number(saver, shared->secret.word[i]);
	save_end(saver);
	for (unsigned table = 0; table < THRESHOLD_TABLES; table++) {
		for (size_t i = 0; i < shared->bucket_count * BUCKET_ENTRIES; i++) {
			const union slot slot = slot_load(&shared->slots[table][i]);
			const struct threshold_entry entry = entry_of(slot, now_us / US_PER_MS);
			if (!entry.count)
				continue;
			save_begin(saver, SAVED_THRESHOLD);
			save_number(saver, table);
			save_number(saver, slot.hash);
			save_number(saver, entry.until_ms);
			save_number(saver, entry.count);
			save_end(saver);
		}
	}
}

void match_shared_restore(struct match_shared *shared, struct span records)
{
	uint64_t kind;
	for (struct span fields; saved_record(&records, &kind, &fields) && kind != SAVED_WORKER;) {
		for (size_t i = 0; kind == SAVED_THRESHOLD_SECRET && i < COUNT_OF(shared->secret.word); i++)
			shared->secret.word[i] = saved_number(&fields);
		const uint64_t table = saved_number(&fields), hash = saved_number(&fields);
		if (kind != SAVED_THRESHOLD || table >= THRESHOLD_TABLES)
			continue;
		const uint64_t until_ms = min_u64(saved_number(&fields), MAX_UNTIL);
		union slot seen;
		*slot_find(shared, (enum threshold_table)table, hash, &seen) = (union slot){
			{ hash, until_ms << ENTRY_COUNT_BITS | (saved_number(&fields) & MAX_ENTRY_COUNT) }
		};
	}
}

void match_shared_copy(struct match_shared *copy, const struct match_shared *shared)
{
	struct saver saver = { 0 };
	match_shared_save(shared, 0, &saver);
	match_shared_restore(copy, (struct span){ saver.bytes, saver.len });
	free(saver.bytes);
}
