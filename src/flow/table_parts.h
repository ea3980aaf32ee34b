/*
 * What the parts of the flow table share.
 *
 *   table.c    its memory and index
 *   lookup.c   from a packet to its flow
 *   expiry.c   which flows end, and which give way to new ones
 *   sweep.c    passes over all flows, a few at a time
 */
#pragma once

#include "base/hash.h"
#include "flow/barred.h"
#include "flow/history.h"
#include "flow/index.h"
#include "flow/state.h"

struct entry {
	_Alignas(CACHE_LINE) struct flow flow;
};

struct link {
	uint32_t next;
	uint32_t due_s;
};

struct queue {
	uint32_t first, last;
};

struct flow_table {
	struct index index;
	struct entry *entries;
	struct flow_history *histories; /* by entry, or NULL */
	struct link *links;		/* by entry: its place in a queue, or among the freed */
	uint32_t *finished; /* a stack of entries whose flows finished, and may have gone since; the oldest
			       are overwritten */
	uint32_t finished_top, finished_count;
	uint32_t moved; /* entries up to this one are in the next index too */
	uint32_t largest_mask;
	uint32_t capacity, touched, count, freed;
	uint16_t lookups, silence_ended_at;
	bool by_vlan, is_pressed, is_flushing;
	struct hash_key key;
	struct queue queues[RANKS];
	const struct settings *settings;
	struct counters *counters;
	flow_end_fn *on_end;
	const struct flow_guard *guard; /* or NULL */
	void *user;
	struct barred barred;
	void *memory;
	size_t memory_size;
};

static inline struct flow *flow_at(const struct flow_table *table, uint32_t entry)
{
	return &table->entries[entry].flow;
}

static inline bool is_in_use(const struct flow *flow)
{
	return flow->ip_version;
}

/* No timeout is shorter than this. A capture's clock may step back, so `now_us` may lie before the flow's
 * last packet. */
static inline bool is_recent(const struct flow *flow, uint64_t now_us)
{
	return now_us <= flow->last_us + US_PER_S;
}

/* table.c: enters a new flow into the index, or takes an ending one out. */
void table_index(struct flow_table *table, uint32_t entry);
void table_unindex(struct flow_table *table, uint32_t entry);

/* expiry.c: an entry for the packet's new flow, for which another may give way. NO_ENTRY if none does. */
uint32_t table_take_entry(struct flow_table *table, const struct packet *packet);
bool table_has_expired(const struct flow_table *table, struct flow *flow, uint64_t now_us);
/* Remembers which senders of a flow that is ending are barred in the next. */
void table_bar(struct flow_table *table, struct flow *flow);
/* Ends a flow, and leaves its entry in the index and its queue. */
void table_retire(struct flow_table *table, struct flow *flow);
/* Ends all flows, and leaves the index as it is. */
void table_retire_all(struct flow_table *table);
