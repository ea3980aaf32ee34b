/* What window_write.c and the parts of its store share. */
#pragma once

#include <sys/queue.h>

#include "stream/piece.h"

struct copy {
	struct piece piece; /* in no window if only its share still needs it */
	struct piece share; /* in no window unless it is made */
	TAILQ_ENTRY(copy) age;
	_Alignas(CACHE_LINE) uint8_t bytes[];
};

struct references {
	struct piece *pieces;
	struct piece *spare; /* freed ones, through `next` */
	size_t size, touched, hand, refused;
	size_t copied_late; /* raised by each reference that ends as a copy, and lowered by each other */
};

struct store {
	struct references held;
	TAILQ_HEAD(, copy) copies; /* oldest first */
	size_t copy_limit, copy_room, reserve_room;
	size_t scant_room; /* with less left for copies, each segment has its own */
	struct frame_ops frames;
	struct arena *arena;
	struct counters *counters;
};

static inline struct copy *copy_of(struct piece *piece)
{
	return CONTAINER_OF(piece, struct copy, piece);
}

/* The copy whose bytes a piece shows, or NULL for a reference. */
static inline struct copy *copy_behind(struct piece *piece)
{
	return !piece->frame ? copy_of(piece) : piece->is_share ? piece->frame : NULL;
}

/* store.c */
void store_free_piece(struct store *store, struct piece *piece);

/* window_write.c: forgets a piece, and all before it in its window. */
void window_forget_through(struct store *store, const struct piece *piece);

/* copies.c: an empty copy in no window yet, or NULL. Making room for it may take pieces from any window. */
struct piece *copy_create(struct store *store, size_t capacity);
/* `piece` is the copy's own or its share. The copy is freed with the last of them. */
void copy_let_go(struct store *store, struct copy *copy, struct piece *piece);
/* Adds at least MIN_STREAMED bytes, past the caches. */
void copy_stream(struct piece *copy, struct span bytes);
