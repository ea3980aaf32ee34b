/*
 * Packets never reorder a list. Each flow waits in the queue of the rank it had when last looked at, and is
 * looked at again after REVISIT_S: it has expired, or joins the queue of its present rank. A lookup checks
 * the timeout too, so verdicts do not depend on when that happens. In a full table a finished connection
 * gives way, then the oldest weak flow, then a doubtful one, though never to a SYN; otherwise the packet has
 * no flow. Before it comes to that, flows that are long idle give way as they are looked at.
 */
#include <netinet/in.h>

#include "flow/table_parts.h"

enum { REVISIT_S = 10, EVICTION_TRIES = 64 };
/* A sender that is being paced tries again within this time (RFC 6298 section 2.5, as Linux has it). */
enum { LONG_IDLE_S = 125, NEARLY_FULL_SHARE = 16 };

void flow_table_guard(struct flow_table *table, const struct flow_guard *guard)
{
	table->guard = guard;
}

void flow_table_press(struct flow_table *table, bool is_pressed)
{
	table->is_pressed = is_pressed;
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

void table_retire(struct flow_table *table, struct flow *flow)
{
	table->on_end(table->user, flow);
	flow->ip_version = 0; /* so that no packet belongs to it, should it still be a guess */
}

/* In the order of memory, so that what each flow needs can be asked for early. */
void table_retire_all(struct flow_table *table)
{
	enum { AHEAD = 4 };
	for (uint32_t entry = 1; entry <= table->touched; entry++) {
		prefetch_all(flow_at(table, entry + 2 * AHEAD), sizeof(struct entry));
		prefetch_state(flow_at(table, min_u64(entry + AHEAD, table->touched)));
		if (is_in_use(flow_at(table, entry)))
			table_retire(table, flow_at(table, entry));
	}
}

static void end_flow(struct flow_table *table, uint32_t entry)
{
	table_unindex(table, entry);
	table_retire(table, flow_at(table, entry));
}

void table_bar(struct flow_table *table, struct flow *flow)
{
	unsigned senders =
		table->guard && flow->ip_proto == IPPROTO_TCP ? table->guard->bars(table->user, flow) : 0;
	if (senders)
		barred_set(&table->barred, flow, senders);
}

void flow_unbar(struct flow_table *table, struct flow *flow)
{
	flow->barred = 0;
	barred_set(&table->barred, flow, 0);
}

/* Ends the flow of an entry that is in no queue. */
static void release(struct flow_table *table, uint32_t entry)
{
	table_bar(table, flow_at(table, entry));
	end_flow(table, entry);
	table->links[entry].next = table->freed;
	table->freed = entry;
	table->count--;
}

bool table_has_expired(const struct flow_table *table, struct flow *flow, uint64_t now_us)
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

uint32_t table_take_entry(struct flow_table *table, const struct packet *packet)
{
	if (table->count == table->capacity) {
		const uint32_t entry = take_finished(table);
		if (entry || !(evict(table, packet) || evict_idle(table, packet->time_us)))
			return entry;
	}
	return take_free(table, packet->time_us);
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
			if (table_has_expired(table, flow_at(table, entry), now_us)) {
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
