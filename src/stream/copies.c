/*
 * Copies take at most `stream.memory`. Past that the oldest is forgotten with all
 * before it in its window, which is marked `shrunk`. Idle flows thus give way to busy ones.
 *
 * Most copied bytes are never read again. So a long piece is inspected where it lies in its frame, and
 * written past the caches: that neither waits for the block's old lines nor pushes out the rules.
 */
#include <emmintrin.h>

#include "stream/store_parts.h"

/* When others have filled the arena, forgetting may not help. */
enum { FORGET_TRIES = 8 };

static size_t copy_size(size_t capacity)
{
	return sizeof(struct copy) + (capacity + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

void copy_let_go(struct store *store, struct copy *copy, struct piece *piece)
{
	piece->window = NULL;
	if (copy->piece.window || copy->share.window)
		return;
	TAILQ_REMOVE(&store->copies, copy, age);
	store->copy_room += copy_size(copy->piece.capacity);
	arena_free(store->arena, copy);
}

/* Once one copy is forgotten, more will be. Each call prefetches one more link of what that will follow. */
static void prefetch_younger(const struct copy *oldest)
{
	const struct copy *next = TAILQ_NEXT(oldest, age), *later = next ? TAILQ_NEXT(next, age) : NULL;
	if (!later)
		return;
	prefetch_all(TAILQ_NEXT(later, age), sizeof *later);
	prefetch(later->piece.window);
	prefetch(later->share.window);
	if (next->piece.window)
		window_prefetch(next->piece.window);
	if (next->share.window)
		window_prefetch(next->share.window);
}

/* Forgets the oldest copy. */
static bool make_room(struct store *store)
{
	struct copy *copy = TAILQ_FIRST(&store->copies);
	if (!copy)
		return false;
	prefetch_younger(copy);
	const bool is_shared = copy->share.window;
	if (copy->piece.window)
		window_forget_through(store, &copy->piece);
	if (is_shared)
		window_forget_through(store, &copy->share);
	return true;
}

struct piece *copy_create(struct store *store, size_t capacity)
{
	const size_t size = copy_size(capacity);
	while (store->copy_room < size)
		if (!make_room(store))
			return NULL;
	struct copy *copy;
	for (unsigned tries = 0; !(copy = arena_alloc(store->arena, size)); tries++)
		if (tries == FORGET_TRIES || !make_room(store))
			return NULL;
	store->copy_room -= size;
	copy->piece = (struct piece){ .data = copy->bytes, .capacity = (uint32_t)capacity };
	copy->share.window = NULL;
	TAILQ_INSERT_TAIL(&store->copies, copy, age);
	return &copy->piece;
}

static void stream_line(uint8_t *to, const uint8_t *from)
{
#pragma GCC unroll 4
	for (size_t at = 0; at < CACHE_LINE; at += sizeof(__m128i))
		_mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
}

/* Writes whole lines, since part of one would be fetched after all. `len` is at least a line. */
static void stream_bytes(uint8_t *to, const uint8_t *from, size_t len)
{
	uint8_t last[2 * CACHE_LINE] = { 0 };
	const size_t whole = len / CACHE_LINE * CACHE_LINE;
	memcpy(last, from + len - CACHE_LINE, CACHE_LINE);
	for (size_t at = 0; at < whole; at += CACHE_LINE)
		stream_line(to + at, from + at);
	if (whole < len)
		stream_line(to + whole, last + CACHE_LINE - (len - whole));
}

void copy_stream(struct piece *copy, struct span bytes)
{
	uint8_t *to = copy->data + copy->len;
	/* A line that is begun has just been read, for patterns that span the joint. */
	const size_t begun = -(size_t)copy->len % CACHE_LINE;
	memcpy(to, bytes.data, begun);
	stream_bytes(to + begun, bytes.data + begun, bytes.len - begun);
	copy->len += (uint32_t)bytes.len;
}
