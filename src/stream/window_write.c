/*
 * A window is a ring of pieces, each a reference into a frame or a copy in the arena.
 *
 * - At most `stream.frames` pieces are references. Past that a hand goes round them and copies one at a
 *   time, so mostly bytes that are still wanted that many segments later are copied; most are trimmed first.
 * - A long window that this happens to copies its next bytes at once, while they are in the cache, and so
 *   leaves the frames to those that fit. All windows do so while it happens to most references.
 * - Pieces under TINY_BYTES are copied at once and coalesced, so one-byte segments hold no frames and make
 *   no long lists.
 * - A copy's block is shared with one other window, so a body and the raw stream that it lies in need only
 * one. Such a run of segments fills one block, since keeping and freeing each costs a dozen cache misses.
 * With 100,000 downloads under way that gains 15%.
 */
#include "stream/store_parts.h"

enum {
	TINY_BYTES = 192,
	SHORTEST_ALONE = 32,
	COPIED_LATE_STEP = 2, /* less the 1 that every freed reference takes off */
	REFUSED_FOR_EACH_TRY = 256,
	MIN_COALESCED = 128,  /* so that a stream's pins lie in one piece */
	MAX_COALESCED = 2048, /* blocks for tiny pieces double up to this size */
	RUN_BLOCK = 6 * KIB,  /* four full segments */
	YOUNG_EVERY = 256,
	MAX_COPY = 64 * 1024,
	LONG_WINDOW = 16 * 1024,
};

static ALWAYS_INLINE void link_last(struct window *window, struct piece *piece)
{
	struct piece *last = window->last ? window->last : piece;
	piece->next = window->last ? last->next : piece;
	piece->previous = last;
	piece->window = window;
	window->last = last->next = piece;
}

static void replace_piece(struct piece *old, struct piece *piece)
{
	struct window *window = piece->window = old->window;
	piece->previous = window->last->next == old ? window->last : old->previous;
	piece->previous->next = piece;
	piece->next = old->next;
	piece->next->previous = piece;
	if (window->last == old)
		window->last = piece;
}

static ALWAYS_INLINE void remove_first(struct store *store, struct window *window)
{
	struct piece *first = window->last->next;
	window->start += first->len;
	if (first == window->last)
		window->last = NULL;
	else
		window->last->next = first->next;
	if (first->frame)
		prefetch(first->next);
	store_free_piece(store, first);
}

void window_forget_through(struct store *store, const struct piece *piece)
{
	struct window *window = piece->window;
	uint64_t start = window->start;
	for (bool was_it = false; !was_it && window->last; remove_first(store, window))
		was_it = window->last->next == piece;
	window->shrunk = true;
	counter_add(store->counters, COUNTER_store_forgotten, window->start - start);
}

static void fill_copy(struct piece *copy, const uint8_t *data, size_t len)
{
	memcpy(copy->data + copy->len, data, len);
	copy->len += (uint32_t)len;
}

/* Call it when every reference is in use. It leaves at least one spare. */
static void compact_reference(struct store *store, struct references *pool)
{
	struct piece *old = &pool->pieces[pool->hand];
	pool->hand = (pool->hand + 1) % pool->size;
	prefetch(pool->pieces[pool->hand].data);
	prefetch(pool->pieces[pool->hand].window);
	struct piece *copy = copy_create(store, old->len);
	if (pool->spare) { /* some went in making room, and this may be one */
		if (copy)
			store_free_piece(store, copy);
		return;
	}
	if (!copy) {
		window_forget_through(store, old);
		return;
	}
	fill_copy(copy, old->data, old->len);
	counter_add(store->counters, COUNTER_store_compacted, old->len);
	replace_piece(old, copy);
	copy->window->outlasts_frames = true;
	pool->copied_late += COPIED_LATE_STEP;
	store_free_piece(store, old);
}

static inline struct piece *take_spare(struct references *pool)
{
	struct piece *piece = pool->spare;
	pool->spare = piece->next;
	prefetch(pool->spare);
	return piece;
}

/* NULL if the bytes are better copied at once. */
static struct piece *new_reference(struct store *store, struct references *pool)
{
	/* Refusals lower the count, so that a reference is tried again now and then. */
	if (UNLIKELY(pool->copied_late > pool->size)) {
		pool->copied_late -= !(++pool->refused % REFUSED_FOR_EACH_TRY);
		return NULL;
	}
	if (UNLIKELY(!pool->spare)) {
		if (pool->touched < pool->size)
			return &pool->pieces[pool->touched++];
		if (pool->size)
			compact_reference(store, pool);
	}
	return pool->spare ? take_spare(pool) : NULL;
}

static ALWAYS_INLINE void link_reference(struct window *window, struct piece *piece, struct span bytes,
					 void *frame)
{
	piece->frame = frame;
	piece->data = (uint8_t *)bytes.data;
	piece->len = piece->capacity = (uint32_t)bytes.len;
	piece->is_share = false;
	link_last(window, piece);
	window->end += bytes.len;
}

static bool append_reference(struct store *store, struct window *window, struct span bytes, void *frame)
{
	struct piece *piece = new_reference(store, &store->held);
	if (!piece)
		return false;
	store->frames.hold(frame);
	link_reference(window, piece, bytes, frame);
	return true;
}

static bool append_copy(struct store *store, struct window *window, const uint8_t *data, size_t len)
{
	struct piece *copy = window->last;
	if (copy && !copy->frame && copy->capacity - copy->len >= len) {
		/* It grows young again now and then; that touches two others, which are seldom in the cache.
		 */
		if (copy->len % YOUNG_EVERY + len >= YOUNG_EVERY) {
			TAILQ_REMOVE(&store->copies, copy_of(copy), age);
			TAILQ_INSERT_TAIL(&store->copies, copy_of(copy), age);
		}
	} else {
		size_t capacity = len < SHORTEST_ALONE ? MIN_COALESCED : len;
		if (len < TINY_BYTES && copy && !copy->frame)
			capacity += min_u64(2 * (size_t)copy->capacity,
					    MAX_COALESCED - sizeof(struct copy) - capacity);
		copy = copy_create(store, capacity);
		if (!copy)
			return false;
		link_last(window, copy);
	}
	fill_copy(copy, data, len);
	return true;
}

/* Whether a body shares the piece to its end, and so will most likely want what follows too. */
static bool is_shared_to_end(struct piece *piece)
{
	const struct piece *share = piece && !piece->frame ? &copy_of(piece)->share : NULL;
	return share && share->window && share->data + share->len == piece->data + piece->len;
}

static bool append_streamed(struct store *store, struct window *window, struct span bytes)
{
	struct piece *copy = window->last;
	const bool runs_on = is_shared_to_end(copy);
	if (!runs_on || copy->capacity - copy->len < bytes.len) {
		/* Room for bytes that may never come is not worth forgetting any for. */
		const bool is_ample = runs_on && store->copy_room >= store->scant_room + RUN_BLOCK;
		copy = copy_create(store, max_u64(bytes.len, is_ample ? RUN_BLOCK - sizeof(struct copy) : 0));
		if (!copy)
			return false;
		link_last(window, copy);
	}
	copy_stream(copy, bytes);
	window->end += bytes.len;
	return true;
}

bool window_append(struct store *store, struct window *window, struct span bytes, void *frame)
{
	if (window->end - window->start < LONG_WINDOW)
		window->outlasts_frames = false;
	if (frame && bytes.len >= TINY_BYTES && !window->outlasts_frames &&
	    append_reference(store, window, bytes, frame))
		return true;
	if (frame && bytes.len >= MIN_STREAMED && bytes.len <= MAX_COPY &&
	    append_streamed(store, window, bytes))
		return true;
	while (bytes.len) {
		size_t len = min_u64(bytes.len, MAX_COPY);
		if (!append_copy(store, window, bytes.data, len)) {
			counter_add(store->counters, COUNTER_store_forgotten,
				    window->end - window->start + bytes.len);
			window_clear(store, window, bytes.len);
			window->shrunk = true;
			return false;
		}
		window->end += len;
		span_take(&bytes, len);
	}
	return true;
}

static bool append_share(struct window *window, struct copy *copy, uint8_t *data, size_t len)
{
	struct piece *share = &copy->share;
	if (share->window) {
		if (share != window->last || share->data + share->len != data)
			return false;
	} else {
		*share = (struct piece){
			.frame = copy, .data = data, .capacity = copy->piece.capacity, .is_share = true
		};
		link_last(window, share);
	}
	share->len += (uint32_t)len;
	window->end += len;
	return true;
}

ALWAYS_INLINE bool window_share(struct window *window, const struct window *owner, size_t behind, size_t len)
{
	struct piece *last = owner->last;
	return last && !last->frame && last->len >= behind &&
	       append_share(window, copy_of(last), last->data + last->len - behind, len);
}

/* Spares looking at the oldest piece only to find it still wanted. Most are as long as the newest. */
static ALWAYS_INLINE uint64_t trim_slack(const struct window *window, uint64_t offset)
{
	if (offset >= window->end || !window->last)
		return 0;
	return min_u64(window->last->capacity, RUN_BLOCK);
}

ALWAYS_INLINE void window_trim(struct store *store, struct window *window, uint64_t offset)
{
	if (offset < window->start)
		return;
	window->shrunk = false;
	const uint64_t slack = trim_slack(window, offset);
	while (window->last && window->start + slack <= offset &&
	       window->start + window->last->next->len <= offset)
		remove_first(store, window);
}

void window_clear(struct store *store, struct window *window, uint64_t skip)
{
	while (window->last)
		remove_first(store, window);
	window->shrunk = false;
	window->end += skip;
	window->start = window->end;
}

void window_swap(struct window *a, struct window *b)
{
	struct window *both[] = { a, b }, was_a = *a;
	*a = *b;
	*b = was_a;
	for (size_t i = 0; i < COUNT_OF(both); i++)
		for (struct piece *piece = both[i]->last; piece && piece->window != both[i];
		     piece = piece->next)
			piece->window = both[i];
}
