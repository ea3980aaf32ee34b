/*
 * Freeing a cleared window at once would wait for memory at each of its pieces in turn. So its ring becomes
 * litter, and each sweep takes one step along every ring, asking for what the next sweep will touch.
 */
#include "stream/store_parts.h"

void litter_add(struct store *store, struct piece *last)
{
	struct litter *litter = &store->litter;
	while (litter->ring_count == MAX_LITTER_RINGS)
		store_sweep(store);
	litter->rings[litter->ring_count++] = (struct ring){ last, last };
	prefetch_all(last, PIECE_PREFETCHED);
}

static void prefetch_for_freeing(struct piece *piece)
{
	const struct copy *copy = copy_behind(piece);
	prefetch(copy ? (void *)copy->age.tqe_prev : piece->frame);
	if (copy && copy->age.tqe_next)
		prefetch(&copy->age.tqe_next->age);
}

void store_sweep(struct store *store)
{
	struct litter *litter = &store->litter;
	for (unsigned i = 0; i < litter->ripe_count; i++)
		store_free_piece(store, litter->ripe[i]);
	litter->ripe_count = litter->ring_count;
	litter->ring_count = 0;
	for (unsigned i = 0; i < litter->ripe_count; i++) {
		const struct ring ring = litter->rings[i];
		struct piece *piece = litter->ripe[i] = ring.next;
		litter->rings[litter->ring_count] = (struct ring){ piece->next, ring.end };
		litter->ring_count += piece->next != ring.end;
		prefetch_all(piece->next, PIECE_PREFETCHED);
		prefetch_for_freeing(piece);
	}
}

void store_settle(struct store *store)
{
	while (litter_is_left(store))
		store_sweep(store);
}
