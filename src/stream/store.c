/* The store behind a worker's windows: its budgets, and giving pieces back to them. */
#include "stream/store.h"

#include <stdlib.h>

#include "base/heap.h"
#include "base/pages.h"
#include "stream/store_parts.h"

enum { ARENA_SHARE_RESERVED = 8, SCANT_SHARE = 4 };

struct store *store_create(const struct settings *settings, struct arena *arena, struct counters *counters,
			   const struct frame_ops *frames)
{
	size_t references = frames ? settings->stream_frames : 0;
	struct store *store = heap_zalloc(1, sizeof *store);

	TAILQ_INIT(&store->copies);
	struct piece *pieces = pages_zalloc(references, sizeof *pieces);
	store->held = (struct references){ pieces, .size = references };
	store->copy_limit = arena_size(arena) - arena_size(arena) / ARENA_SHARE_RESERVED;
	if (settings->stream_memory)
		store->copy_limit = min_u64(store->copy_limit, settings->stream_memory);
	store->copy_room = store->copy_limit;
	store->scant_room = store->copy_room / SCANT_SHARE;
	store->reserve_room =
		min_u64(settings->stream_reorder_memory, arena_size(arena) / ARENA_SHARE_RESERVED);
	if (frames)
		store->frames = *frames;
	store->arena = arena;
	store->counters = counters;
	return store;
}

void store_destroy(struct store *store)
{
	pages_release(store->held.pieces, store->held.size * sizeof(struct piece));
	free(store);
}

unsigned store_room(const struct store *store, unsigned whole)
{
	return (unsigned)(store->copy_room * whole / store->copy_limit);
}

bool store_reserve(struct store *store, size_t held, size_t bytes)
{
	if (held + bytes > store->reserve_room)
		return false;
	store->reserve_room -= bytes;
	return true;
}

void store_unreserve(struct store *store, size_t bytes)
{
	store->reserve_room += bytes;
}

ALWAYS_INLINE void store_free_piece(struct store *store, struct piece *piece)
{
	struct copy *copy = copy_behind(piece);
	if (copy) {
		copy_let_go(store, copy, piece);
		return;
	}
	struct references *pool = &store->held;
	store->frames.release(piece->frame);
	pool->copied_late -= pool->copied_late > 0;
	piece->next = pool->spare;
	pool->spare = piece;
}
