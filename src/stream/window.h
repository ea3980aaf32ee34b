/*
 * A window is the recent bytes of a stream, kept as references into the frames that brought them. The store
 * behind all of a worker's windows keeps the number of frames held within a budget, by copying the oldest
 * pieces into the arena. When that is full too, it forgets inspected bytes, oldest first, and counts it.
 */
#pragma once

#include "base/arena.h"
#include "base/counters.h"
#include "base/settings.h"
#include "decode/packet.h"

struct store;
struct piece;

/* All zero is an empty window. It may not move while it holds bytes. */
struct window {
	struct piece *last;
	uint64_t start, end;  /* stream offsets of the bytes held */
	bool shrunk;	      /* the store forgot bytes before `start` that no trim or clear has given up */
	bool outlasts_frames; /* the store's */
	uint32_t span; /* the longest that a rule for this stream states; kept besides `stream.window` */
};

struct store *store_create(const struct settings *settings, struct arena *arena, struct counters *counters,
			   const struct frame_ops *frames);
void store_destroy(struct store *store);
/* How much of `stream.memory` is free, in parts of `whole`. */
unsigned store_room(const struct store *store, unsigned whole);

/* So many bytes of a frame may be copied past the caches, and are then far quicker to read in the frame. */
enum { MIN_STREAMED = 512 };

/*
 * Adds bytes at the end. `frame` owns them, or is NULL to have them copied. With no room, returns false and
 * leaves the window empty at the new end. It may shrink any other window.
 */
bool window_append(struct store *store, struct window *window, struct span bytes, void *frame);
/*
 * Adds `len` bytes that start `behind` before the end of another window, if that has a copy of them to share.
 * If not, it returns false and changes nothing.
 */
bool window_share(struct window *window, const struct window *owner, size_t behind, size_t len);
/* Forgets the whole pieces that lie before `offset`, but perhaps for the last 6 KiB of them. */
void window_trim(struct store *store, struct window *window, uint64_t offset);
/* Forgets everything, and moves the end on by `skip` bytes. */
void window_clear(struct store *store, struct window *window, uint64_t skip);
/*
 * The bytes [from, to), which must be held: in place if one piece has them, else gathered into `scratch`.
 * Costs time for the pieces from `from` to the end only. Valid until the next append to any window.
 */
const uint8_t *window_read(const struct window *window, uint64_t from, uint64_t to, uint8_t *scratch);
/* The same for up to `most` bytes that it holds before the last `fresh` ones. */
struct span window_before(const struct window *window, size_t fresh, size_t most, uint8_t *scratch);
/* Whether the held bytes at `offset` are `bytes`. Costs time for the pieces from the nearer end. */
bool window_equals(const struct window *window, uint64_t offset, struct span bytes);

enum { PIECE_PREFETCHED = 2 * CACHE_LINE };

/* Asks for the newest piece. Once that has come, the next two may ask for more. */
static inline void window_prefetch(const struct window *window)
{
	if (window->last)
		prefetch_all(window->last, PIECE_PREFETCHED);
}

/* Its last `len` bytes. Returns how many lie in earlier pieces: if any do, the second may follow in its turn.
 */
size_t window_prefetch_end(const struct window *window, size_t len);
void window_prefetch_earlier(const struct window *window, size_t lacking);
/* The oldest piece, if trimming to the last `kept` bytes would free it. */
void window_prefetch_start(const struct window *window, size_t kept);
/* Exchanges the contents of two windows. */
void window_swap(struct window *a, struct window *b);
/* The size of the newest piece, which holds all of the last append of up to 64 KiB; 0 if there is none. */
size_t window_last_len(const struct window *window);
