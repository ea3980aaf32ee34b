/*
 * The flow table. Room for `flow.capacity` entries is reserved at start but touched only on use, freed
 * entries first. The hash is keyed, and the index at most half full.
 *
 * An index for a million flows would spread a few thousand over as many pages. So a small one serves first.
 * Before it fills, each new flow enters a few of the others into one GROWTH times its size, which takes over
 * once it has them all.
 *
 * Packets never reorder a list. Each flow waits in the queue of the rank it had when last looked at, and is
 * looked at again after REVISIT_S: it has expired, or joins the queue of its present rank. A lookup checks
 * the timeout too, so verdicts do not depend on when that happens. In a full table a finished connection
 * gives way, then the oldest weak flow, then a doubtful one, though never to a SYN; otherwise the packet has
 * no flow. Before it comes to that, flows that are long idle give way as they are looked at.
 */
#include <netinet/in.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/heap.h"
#include "base/pages.h"
#include "flow/barred.h"
#include "flow/history.h"
#include "flow/index.h"
#include "flow/state.h"

enum { REVISIT_S = 10, EVICTION_TRIES = 64, LOOKUPS_LOG2 = 7, COLD_AFTER = 2 };
/* A sender that is being paced tries again within this time (RFC 6298 section 2.5, as Linux has it). */
enum { LONG_IDLE_S = 125, NEARLY_FULL_SHARE = 16 };
/* Growth starts at 4 flows a bucket, and so ends before there are 5. */
enum { GROWTH = 8, MIN_BUCKETS = 1024, GROW_AT = 4, MOVED_AT_ONCE = 8 };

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

void flow_table_guard(struct flow_table *table, const struct flow_guard *guard)
{
	table->guard = guard;
}

void flow_table_press(struct flow_table *table, bool is_pressed)
{
	table->is_pressed = is_pressed;
}

void flow_unbar(struct flow_table *table, struct flow *flow)
{
	flow->barred = 0;
	barred_set(&table->barred, flow, 0);
}

bool flow_table_was_silent(const struct flow_table *table)
{
	return table->lookups == table->silence_ended_at;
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

/* An address and a port in one word, which for IPv4 is exact. */
static ALWAYS_INLINE uint64_t endpoint_word(const struct hash_key *key, unsigned ip_version,
					    address_t address, uint16_t port)
{
	if (ip_version == 4)
		return (uint64_t)(uint32_t)address << 16 | port;
	return hash_fold((uint64_t)address ^ key->word[0], (uint64_t)(address >> 64) ^ key->word[1]) ^ port;
}

/* `kind` has at most 16 bits, and goes where an IPv4 endpoint has none. */
static ALWAYS_INLINE uint64_t hash_ends(const struct hash_key *key, unsigned ip_version,
					const struct packet *packet, uint64_t kind)
{
	uint64_t source = endpoint_word(key, ip_version, packet_source(packet), packet->source_port);
	uint64_t destination =
		endpoint_word(key, ip_version, packet_destination(packet), packet->destination_port);
	return hash_fold(min_u64(source, destination) ^ kind << 48 ^ key->word[2],
			 max_u64(source, destination) ^ key->word[3]);
}

ALWAYS_INLINE uint32_t flow_hash(const struct flow_table *table, const struct packet *packet)
{
	const struct hash_key *key = &table->key;
	uint64_t kind = packet->ip_proto;
	if (UNLIKELY(!packet->source_port))
		kind |= (uint64_t)flow_shared_subkey(packet) << 8;
	uint64_t hash = LIKELY(packet->ip_version == 4) ? hash_ends(key, 4, packet, kind)
							: hash_ends(key, 6, packet, kind);
	if (UNLIKELY(table->by_vlan) && packet->vlan[0] | packet->vlan[1])
		hash = hash_fold(hash ^ key->word[4],
				 (packet->vlan[0] | (uint64_t)packet->vlan[1] << 16) ^ key->word[5]);
	prefetch(bucket_at(&table->index, (uint32_t)hash));
	return (uint32_t)hash;
}

static struct flow *flow_at(const struct flow_table *table, uint32_t entry)
{
	return &table->entries[entry].flow;
}

static bool is_in_use(const struct flow *flow)
{
	return flow->ip_version;
}

ALWAYS_INLINE struct flow *flow_prefetch(const struct flow_table *table, uint32_t hash)
{
	const struct bucket *bucket = bucket_at(&table->index, hash);
	unsigned slots = slots_signed(bucket, signature_of(hash));
	if (!slots)
		return NULL;
	struct flow *flow = flow_at(table, bucket->entry[__builtin_ctz(slots)]);
	prefetch_all(flow, sizeof *flow);
	return flow;
}

ALWAYS_INLINE bool flow_warm(const struct flow_table *table, struct flow *flow)
{
	const uint8_t now = (uint8_t)(table->lookups >> LOOKUPS_LOG2);
	if ((uint8_t)(now - flow->last_lookup) <= COLD_AFTER)
		return false;
	flow->last_lookup = now;
	return true;
}

static inline uint64_t swapped(uint64_t halves)
{
	return halves << 32 | halves >> 32;
}

/* Whether the ends are the flow's, one way or the other. Ways alternate at random, so no branch picks one. */
static ALWAYS_INLINE bool has_ends_v4(const struct flow *flow, const struct packet *packet,
				      enum direction *direction)
{
	enum { ADDRESSES_AT = 12 };
	uint64_t addresses = load_be64(packet->data + packet->l3 + ADDRESSES_AT);
	uint64_t ports = (uint64_t)packet->source_port << 32 | packet->destination_port;
	uint64_t own_addresses =
		(uint64_t)flow->address[TO_SERVER] << 32 | (uint32_t)flow->address[TO_CLIENT];
	uint64_t own_ports = (uint64_t)flow->port[TO_SERVER] << 32 | flow->port[TO_CLIENT];
	uint64_t forth = (addresses ^ own_addresses) | (ports ^ own_ports);
	uint64_t back = (addresses ^ swapped(own_addresses)) | (ports ^ swapped(own_ports));
	*direction = forth != 0;
	return !min_u64(forth, back);
}

static bool is_sent_by(const struct flow *flow, const struct packet *packet, enum direction direction)
{
	return flow->port[direction] == packet->source_port &&
	       flow->port[!direction] == packet->destination_port &&
	       flow->address[direction] == packet_source(packet) &&
	       flow->address[!direction] == packet_destination(packet);
}

enum direction flow_direction(const struct flow *flow, const struct packet *packet)
{
	return is_sent_by(flow, packet, TO_SERVER) ? TO_SERVER : TO_CLIENT;
}

uint32_t flow_index(const struct flow_table *table, const struct flow *flow)
{
	return (uint32_t)(CONTAINER_OF(flow, struct entry, flow) - table->entries);
}

static ALWAYS_INLINE bool belongs_to(const struct flow_table *table, const struct flow *flow,
				     const struct packet *packet, enum direction *direction)
{
	if (UNLIKELY(flow->ip_version != packet->ip_version || flow->ip_proto != packet->ip_proto ||
		     flow->is_mirrored != !!(packet->flags & PACKET_MIRRORED)))
		return false;
	if (UNLIKELY(!packet->source_port) && packet->ip_proto != IPPROTO_TCP &&
	    !flow_has_subkey(flow, packet))
		return false;
	if (UNLIKELY(table->by_vlan) &&
	    (flow->vlan[0] != packet->vlan[0] || flow->vlan[1] != packet->vlan[1]))
		return false;
	if (LIKELY(packet->ip_version == 4))
		return has_ends_v4(flow, packet, direction);
	*direction = flow_direction(flow, packet);
	return *direction == TO_SERVER || is_sent_by(flow, packet, TO_CLIENT);
}

static struct flow *find(const struct flow_table *table, const struct packet *packet, uint32_t hash,
			 enum direction *direction)
{
	for (uint32_t probes = 0; probes <= table->index.mask; probes++) {
		const struct bucket *bucket = bucket_at(&table->index, hash + probes);
		for (unsigned slots = slots_signed(bucket, signature_of(hash)); slots; slots &= slots - 1) {
			struct flow *flow = flow_at(table, bucket->entry[__builtin_ctz(slots)]);
			if (belongs_to(table, flow, packet, direction))
				return flow;
		}
		if (!bucket->spilled)
			break;
	}
	return NULL;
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

static void enqueue(struct flow_table *table, enum flow_rank rank, uint32_t entry, uint64_t now_us)
{
	struct queue *queue = &table->queues[rank];
	table->links[entry] = (struct link){ NO_ENTRY, (uint32_t)(now_us / US_PER_S) + REVISIT_S };
	if (queue->first)
		table->links[queue->last].next = entry;
	else
		queue->first = entry;
	queue->last = entry;
}

/* What ending the flow will read. */
static void prefetch_state(const struct flow *flow)
{
	if (flow->service)
		prefetch(flow->parser);
	if (flow->storage)
		prefetch(flow->storage);
	window_prefetch(&flow->stream.side[TO_SERVER].window);
	window_prefetch(&flow->stream.side[TO_CLIENT].window);
}

static uint32_t dequeue(struct flow_table *table, enum flow_rank rank)
{
	uint32_t entry = table->queues[rank].first, next = table->links[entry].next;
	table->queues[rank].first = next;
	/* Queues are mostly taken from in runs. NO_ENTRY has a flow and a link too, all zero. */
	const struct flow *flow = flow_at(table, next);
	prefetch(bucket_at(&table->index, flow->hash));
	prefetch_state(flow);
	prefetch_all(flow_at(table, table->links[next].next), sizeof(struct entry));
	return entry;
}

static void retire(struct flow_table *table, struct flow *flow)
{
	table->on_end(table->user, flow);
	flow->ip_version = 0; /* so that no packet belongs to it, should it still be a guess */
}

static void end_flow(struct flow_table *table, uint32_t entry)
{
	reindex(table, entry, index_remove);
	retire(table, flow_at(table, entry));
}

static void bar(struct flow_table *table, struct flow *flow)
{
	unsigned senders =
		table->guard && flow->ip_proto == IPPROTO_TCP ? table->guard->bars(table->user, flow) : 0;
	if (senders)
		barred_set(&table->barred, flow, senders);
}

static enum direction start_flow(const struct flow_table *table, struct flow *flow,
				 const struct packet *packet, uint32_t hash)
{
	enum direction direction = flow_init(flow, packet, hash);
	if (table->guard && flow->ip_proto == IPPROTO_TCP)
		flow->barred = barred_get(&table->barred, flow);
	return direction;
}

/* Ends the flow of an entry that is in no queue. */
static void release(struct flow_table *table, uint32_t entry)
{
	bar(table, flow_at(table, entry));
	end_flow(table, entry);
	table->links[entry].next = table->freed;
	table->freed = entry;
	table->count--;
}

/* No timeout is shorter than this. A capture's clock may step back, so `now_us` may lie before the flow's
 * last packet. */
static inline bool is_recent(const struct flow *flow, uint64_t now_us)
{
	return now_us <= flow->last_us + US_PER_S;
}

static bool has_expired(const struct flow_table *table, struct flow *flow, uint64_t now_us)
{
	if (is_recent(flow, now_us) ||
	    now_us <= flow->last_us + flow_timeout_s(flow, table->settings) * US_PER_S)
		return false;
	return !table->guard || flow->ip_proto != IPPROTO_TCP || !table->guard->keeps_idle(table->user, flow);
}

static bool is_long_idle(const struct flow *flow, uint64_t now_us)
{
	return now_us > flow->last_us + (uint64_t)LONG_IDLE_S * US_PER_S && !(flow->flags & FLOW_OFFERED);
}

/* Most that are idle give way before the table is full. This finds those of a small one. */
static bool evict_idle(struct flow_table *table, uint64_t now_us)
{
	for (unsigned tries = EVICTION_TRIES; tries && table->queues[RANK_FIRM].first; tries--) {
		uint32_t entry = dequeue(table, RANK_FIRM);
		if (is_long_idle(flow_at(table, entry), now_us)) {
			COUNT(table->counters, flow_evicted);
			release(table, entry);
			return true;
		}
		enqueue(table, flow_rank(flow_at(table, entry)), entry, now_us);
	}
	return false;
}

static bool evict(struct flow_table *table, const struct packet *packet)
{
	bool is_syn = packet->ip_proto == IPPROTO_TCP && packet->tcp_flags & TCP_SYN;
	unsigned tries = EVICTION_TRIES;
	for (unsigned rank = RANK_WEAK; rank <= RANK_DOUBTFUL; rank++) {
		for (; tries && table->queues[rank].first; tries--) {
			uint32_t entry = dequeue(table, rank);
			const struct flow *flow = flow_at(table, entry);
			enum flow_rank now = flow_rank(flow);
			bool spared = is_syn && now == RANK_DOUBTFUL && !stream_closed(&flow->stream);
			if (now <= rank && !spared) {
				COUNT(table->counters, flow_evicted);
				release(table, entry);
				return true;
			}
			enqueue(table, now, entry, packet->time_us);
			if (now == rank)
				return false;
		}
	}
	return false;
}

void flow_note_finished(struct flow_table *table, const struct flow *flow)
{
	table->finished_top = (table->finished_top + 1) % table->capacity;
	table->finished[table->finished_top] = flow_index(table, flow);
	table->finished_count += table->finished_count < table->capacity;
}

/* Ends a finished flow of a full table. Its entry keeps its place in a queue, for the next flow to take over.
 */
static uint32_t take_finished(struct flow_table *table)
{
	for (unsigned tries = EVICTION_TRIES; tries && table->finished_count; tries--) {
		uint32_t entry = table->finished[table->finished_top];
		struct flow *flow = flow_at(table, entry);
		table->finished_top = (table->finished_top + table->capacity - 1) % table->capacity;
		table->finished_count--;
		if (!stream_finished(&flow->stream) || flow->flags & (FLOW_BLOCKED | FLOW_OFFERED))
			continue;
		COUNT(table->counters, flow_evicted);
		end_flow(table, entry);
		return entry;
	}
	return NO_ENTRY;
}

static uint32_t take_free(struct flow_table *table, uint64_t now_us)
{
	uint32_t entry = table->freed;
	if (entry)
		table->freed = table->links[entry].next;
	else
		entry = ++table->touched;
	/* The next new flow most likely takes this one. */
	prefetch_all(flow_at(table, table->freed ? table->freed : table->touched + 1), sizeof(struct entry));
	table->count++;
	enqueue(table, RANK_WEAK, entry, now_us);
	return entry;
}

static struct flow *open_flow(struct flow_table *table, const struct packet *packet, uint32_t hash,
			      enum direction *direction)
{
	bool is_full = table->count == table->capacity;
	uint32_t entry = is_full ? take_finished(table) : NO_ENTRY;
	if (!entry && is_full && !evict(table, packet) && !evict_idle(table, packet->time_us)) {
		COUNT(table->counters, flow_no_room);
		return NULL;
	}
	if (!entry)
		entry = take_free(table, packet->time_us);
	COUNT(table->counters, flow_opened);
	*direction = start_flow(table, flow_at(table, entry), packet, hash);
	reindex(table, entry, index_add);
	if (UNLIKELY(table->touched / GROW_AT > table->index.mask) && table->index.mask < table->largest_mask)
		grow(table);
	return flow_at(table, entry);
}

static bool is_reopened(struct flow *flow, const struct packet *packet, enum direction direction)
{
	if (!(packet->tcp_flags & TCP_SYN) || packet->ip_proto != IPPROTO_TCP ||
	    packet->flags & PACKET_BAD_CHECKSUM)
		return false;
	/* Nothing that would prove a blocked connection dead was forwarded. So its senders stay barred in the
	 * new flow, until the SYN is answered. */
	return flow->flags & FLOW_BLOCKED ? stream_may_be_reopened(&flow->stream, packet, direction)
					  : stream_reopened(&flow->stream, packet, direction);
}

/* Ends a flow, and starts the packet's in the same entry. */
static enum direction renew(struct flow_table *table, struct flow *flow, const struct packet *packet,
			    enum counter why)
{
	counter_add(table->counters, why, 1);
	COUNT(table->counters, flow_opened);
	if (why == COUNTER_flow_expired || flow->flags & FLOW_BLOCKED)
		bar(table, flow);
	table->on_end(table->user, flow);
	return start_flow(table, flow, packet, flow->hash);
}

static NEVER_INLINE struct flow *find_or_open(struct flow_table *table, const struct packet *packet,
					      uint32_t hash, enum direction *direction)
{
	struct flow *flow = find(table, packet, hash, direction);
	if (!flow)
		return open_flow(table, packet, hash, direction);
	if (!is_recent(flow, packet->time_us))
		table->silence_ended_at = table->lookups + 1;
	if (has_expired(table, flow, packet->time_us))
		*direction = renew(table, flow, packet, COUNTER_flow_expired);
	else if (is_reopened(flow, packet, *direction))
		*direction = renew(table, flow, packet, COUNTER_flow_reused);
	return flow;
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

static NEVER_INLINE void add_to_history(struct flow_table *table, const struct flow *flow,
					const struct packet *packet, enum direction direction)
{
	struct flow_history *history = &table->histories[flow_index(table, flow)];
	if (flow->packets[direction] == 1)
		flow_history_begin(history, packet, direction, !flow->packets[!direction]);
	flow_history_add(history, packet, direction);
}

ALWAYS_INLINE struct flow *flow_get(struct flow_table *table, const struct packet *packet, uint32_t hash,
				    struct flow *guess, enum direction *direction)
{
	struct flow *flow = guess;
	enum direction way = TO_SERVER;
	if (UNLIKELY(!flow || !belongs_to(table, flow, packet, &way) || packet->tcp_flags & TCP_SYN ||
		     !is_recent(flow, packet->time_us))) {
		enum direction found = TO_SERVER;
		flow = find_or_open(table, packet, hash, &found);
		if (!flow)
			return NULL;
		way = found;
	}
	flow->last_lookup = (uint8_t)(++table->lookups >> LOOKUPS_LOG2);
	flow->last_us = max_u64(flow->last_us, packet->time_us);
	if (UNLIKELY(!++flow->packets[way]))
		flow->packets[way] = UINT32_MAX;
	flow->bytes[way] += packet->len - packet->l2 + packet->payload_lost;
	if (UNLIKELY(table->histories))
		add_to_history(table, flow, packet, way);
	*direction = way;
	return flow;
}

const struct flow *flow_quoted(const struct flow_table *table, const struct packet *packet)
{
	struct packet quoted;
	enum direction direction;
	return flow_read_quote(packet, &quoted) ? find(table, &quoted, flow_hash(table, &quoted), &direction)
						: NULL;
}

static bool is_due(const struct flow_table *table, enum flow_rank rank, uint64_t now_us)
{
	uint32_t first = table->queues[rank].first;
	/* Due, or further off than was ever set, because the clock stepped back. */
	return first && table->links[first].due_s - (uint32_t)(now_us / US_PER_S) - 1 >= 2 * REVISIT_S;
}

void flow_table_expire(struct flow_table *table, uint64_t now_us, unsigned budget)
{
	bool needs_room =
		table->is_pressed || table->count > table->capacity - table->capacity / NEARLY_FULL_SHARE;
	/* The firm go first: they come due at a bounded rate, while a flood of weak ones has eviction to end
	 * it. */
	for (unsigned rank = RANKS; rank--;) {
		for (; budget && is_due(table, rank, now_us); budget--) {
			uint32_t entry = dequeue(table, rank);
			if (has_expired(table, flow_at(table, entry), now_us)) {
				COUNT(table->counters, flow_expired);
				release(table, entry);
			} else if (needs_room && is_long_idle(flow_at(table, entry), now_us)) {
				COUNT(table->counters, flow_evicted);
				release(table, entry);
			} else {
				enqueue(table, flow_rank(flow_at(table, entry)), entry, now_us);
			}
		}
	}
}

/* In the order of memory, so that what each flow needs can be asked for early. */
void flow_table_flush(struct flow_table *table)
{
	table->is_flushing = true;
	enum { AHEAD = 4 };
	for (uint32_t entry = 1; entry <= table->touched; entry++) {
		prefetch_all(flow_at(table, entry + 2 * AHEAD), sizeof(struct entry));
		prefetch_state(flow_at(table, min_u64(entry + AHEAD, table->touched)));
		if (is_in_use(flow_at(table, entry)))
			retire(table, flow_at(table, entry));
	}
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

size_t flow_table_copy(const struct flow_table *table, uint32_t *cursor, struct flow *copies, size_t most)
{
	size_t count = 0;
	for (; most && *cursor < table->touched; most--)
		if (is_in_use(flow_at(table, ++*cursor)))
			copies[count++] = *flow_at(table, *cursor);
	if (*cursor >= table->touched)
		*cursor = FLOW_CURSOR_END;
	return count;
}

void flow_table_reconsider(struct flow_table *table, uint32_t *cursor, size_t most, flow_select_fn *selects,
			   void *user)
{
	for (; most && *cursor < table->touched; most--) {
		struct flow *flow = flow_at(table, ++*cursor);
		if (is_in_use(flow) && flow->rules_generation && selects(user, flow))
			flow->rules_generation = UINT16_MAX;
	}
	if (*cursor >= table->touched)
		*cursor = FLOW_CURSOR_END;
}

void flow_table_forget(struct flow_table *table, uint32_t *cursor, size_t most, flow_select_fn *selects,
		       void *user)
{
	for (; most && *cursor < table->touched; most--) {
		struct flow *flow = flow_at(table, ++*cursor);
		if (!is_in_use(flow) || !selects(user, flow))
			continue;
		/* An entry cannot leave the middle of its queue, so it stays, as a flow with no packet yet.
		 */
		const struct flow blank = { .address = { flow->address[0], flow->address[1] },
					    .port = { flow->port[0], flow->port[1] },
					    .vlan = { flow->vlan[0], flow->vlan[1] },
					    .ip_version = flow->ip_version,
					    .ip_proto = flow->ip_proto,
					    .hash = flow->hash,
					    .first_us = flow->last_us + 1,
					    .last_us = flow->last_us + 1,
					    .subkey = flow->ip_proto == IPPROTO_TCP ? 0 : flow->subkey,
					    .is_mirrored = flow->is_mirrored };
		retire(table, flow);
		*flow = blank;
	}
	if (*cursor >= table->touched)
		*cursor = FLOW_CURSOR_END;
}

const struct flow *flow_table_next(const struct flow_table *table, uint32_t *cursor)
{
	while (*cursor < table->touched)
		if (is_in_use(flow_at(table, ++*cursor)))
			return flow_at(table, *cursor);
	return NULL;
}
