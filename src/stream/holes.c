/*
 * Out-of-order bytes are copied, since they wait a round trip and may never be forgotten. They lie in a splay
 * tree (Sleator and Tarjan, 1985): runs of neighbouring segments cost constant time each, and no order costs
 * more than the logarithm of what `stream.reorder-memory` allows. All lie within 2^31 of each other.
 */
#include "stream/holes.h"

#include "stream/store.h"

enum { EARLIER, LATER };

static size_t cost_of(const struct held *held)
{
	return sizeof *held + held->len - held->lost;
}

static bool covers(const struct held *held, uint32_t seq)
{
	return seq - held->seq < held->len;
}

static unsigned way_to(const struct held *held, uint32_t seq)
{
	return seq_distance(seq, held->seq) < 0 ? EARLIER : LATER;
}

/* Brings the piece that covers `seq`, or else a neighbour of that place, to the top. */
static struct held *splay(struct held *top, uint32_t seq)
{
	struct held *passed[2] = { NULL, NULL };
	struct held **tip[2] = { &passed[EARLIER], &passed[LATER] };
	while (!covers(top, seq)) {
		unsigned way = way_to(top, seq);
		struct held *child = top->child[way];
		if (child && !covers(child, seq) && way_to(child, seq) == way) {
			top->child[way] = child->child[!way];
			child->child[!way] = top;
			top = child;
		}
		if (!top->child[way])
			break;
		*tip[!way] = top;
		tip[!way] = &top->child[way];
		top = top->child[way];
	}
	for (unsigned way = EARLIER; way <= LATER; way++) {
		*tip[way] = top->child[way];
		top->child[way] = passed[way];
	}
	return top;
}

static void insert(struct stream_holes *holes, struct held *held)
{
	held->child[EARLIER] = held->child[LATER] = NULL;
	if (!holes->root || seq_distance(held->seq, holes->end_seq) >= 0)
		holes->end_seq = held->seq + held->len;
	if (holes->root) {
		struct held *neighbour = splay(holes->root, held->seq);
		unsigned way = way_to(neighbour, held->seq);
		held->child[way] = neighbour->child[way];
		held->child[!way] = neighbour;
		neighbour->child[way] = NULL;
	}
	holes->root = held;
}

struct held *holes_find(struct stream_holes *holes, uint32_t seq)
{
	if (!holes || !holes->root)
		return NULL;
	struct held *top = holes->root = splay(holes->root, seq);
	if (seq_distance(top->seq + top->len, seq) > 0)
		return top;
	if (top->child[LATER])
		top->child[LATER] = splay(top->child[LATER], seq);
	return top->child[LATER];
}

bool holes_agree(struct stream_holes *holes, uint32_t seq, struct span bytes, bool gives_way)
{
	bool agrees = true;
	for (size_t done = 0; done < bytes.len;) {
		struct held *held = holes_find(holes, seq + (uint32_t)done);
		if (!held)
			break;
		int64_t start = seq_distance(held->seq, seq);
		size_t from = start > 0 ? (size_t)start : 0;
		int64_t end = start + held->len - held->lost;
		size_t to = end > 0 ? min_u64((uint64_t)end, bytes.len) : 0;
		if (from < to) {
			uint8_t *copy = held->data + ((int64_t)from - start);
			agrees &= !memcmp(copy, bytes.data + from, to - from);
			if (gives_way)
				memcpy(copy, bytes.data + from, to - from);
		}
		done = (size_t)(start + held->len);
	}
	return agrees;
}

static void unreserve(struct stream_context *context, struct stream_holes *holes, const struct held *held)
{
	holes->reserved -= cost_of(held);
	store_unreserve(context->store, cost_of(held));
}

/* A copy of [from, to) of the segment `bytes` at `seq`, which may reach into bytes that it lost. */
static struct held *new_held(struct stream_context *context, struct stream_holes *holes, uint32_t seq,
			     struct span bytes, size_t from, size_t to)
{
	size_t captured = min_u64(to, bytes.len) - min_u64(from, bytes.len);
	size_t cost = sizeof(struct held) + captured;
	if (!store_reserve(context->store, holes->reserved, cost))
		return NULL;
	struct held *held = arena_alloc(context->arena, cost);
	if (!held) {
		store_unreserve(context->store, cost);
		return NULL;
	}
	holes->reserved += cost;
	held->seq = seq + (uint32_t)from;
	held->len = (uint32_t)(to - from);
	held->lost = (uint32_t)(to - from - captured);
	if (captured)
		memcpy(held->data, bytes.data + from, captured);
	return held;
}

bool holes_keep(struct stream_context *context, struct stream_side *side, uint32_t seq, struct span bytes,
		uint32_t lost)
{
	struct stream_holes *holes = holes_open(context, side);
	if (!holes)
		return false;
	/* All or nothing, since only forwarded bytes count as seen: the copies wait in a list. */
	struct held *fresh = NULL;
	bool fits = true;
	for (size_t done = 0, len = bytes.len + lost; fits && done < len;) {
		const struct held *next = holes_find(holes, seq + (uint32_t)done);
		int64_t start = next ? seq_distance(next->seq, seq) : (int64_t)len;
		if (start > (int64_t)done) {
			struct held *held = new_held(context, holes, seq, bytes, done, min_u64(start, len));
			fits = held != NULL;
			if (held) {
				held->child[EARLIER] = fresh;
				fresh = held;
			}
		}
		done = next ? (size_t)(start + next->len) : len;
	}
	while (fresh) {
		struct held *held = fresh;
		fresh = held->child[EARLIER];
		if (fits) {
			insert(holes, held);
		} else {
			unreserve(context, holes, held);
			arena_free(context->arena, held);
		}
	}
	holes_tidy(context, side);
	return fits;
}

void holes_take(struct stream_context *context, struct stream_holes *holes, struct held *first)
{
	assert(holes->root == first && !first->child[EARLIER]);
	holes->root = first->child[LATER];
	unreserve(context, holes, first);
}

struct stream_holes *holes_open(struct stream_context *context, struct stream_side *side)
{
	if (!side->holes)
		side->holes = arena_zalloc(context->arena, sizeof *side->holes);
	return side->holes;
}

void holes_tidy(struct stream_context *context, struct stream_side *side)
{
	const struct stream_holes *holes = side->holes;
	if (holes && !holes->root && !holes->has_fin && !holes->probe_us &&
	    holes->unseen_seq == holes->unseen_end_seq)
		holes_discard(context, side);
}

void holes_discard(struct stream_context *context, struct stream_side *side)
{
	struct held *first;
	while ((first = holes_find(side->holes, side->next_seq))) {
		holes_take(context, side->holes, first);
		arena_free(context->arena, first);
	}
	arena_free(context->arena, side->holes);
	side->holes = NULL;
}
