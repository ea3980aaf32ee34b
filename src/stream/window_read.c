/* Reading a window: in place where one piece has the bytes, else gathered. */
#include "stream/piece.h"

/* A place in a window. */
struct cursor {
	const struct piece *piece;
	size_t at;
};

static struct cursor seek(const struct window *window, uint64_t offset)
{
	const struct piece *piece = window->last;
	uint64_t start = window->end - piece->len;
	if (offset < start && offset - window->start < window->end - offset) {
		start = window->start;
		for (piece = piece->next; start + piece->len <= offset; piece = piece->next)
			start += piece->len;
	}
	while (offset < start) {
		piece = piece->previous;
		start -= piece->len;
	}
	return (struct cursor){ piece, offset - start };
}

/* Steps over the rest of the cursor's piece, giving where that is and, in `len`, up to `most` of its size. */
static uint8_t *step(struct cursor *cursor, size_t most, size_t *len)
{
	uint8_t *data = cursor->piece->data + cursor->at;
	*len = min_u64(most, cursor->piece->len - cursor->at);
	*cursor = (struct cursor){ cursor->piece->next, 0 };
	return data;
}

const uint8_t *window_read(const struct window *window, uint64_t from, uint64_t to, uint8_t *scratch)
{
	if (from == to)
		return scratch;
	struct cursor cursor = seek(window, from);
	for (size_t done = 0, len; done < to - from; done += len) {
		const uint8_t *data = step(&cursor, to - from - done, &len);
		if (len == to - from)
			return data;
		memcpy(scratch + done, data, len);
	}
	return scratch;
}

ALWAYS_INLINE struct span window_before(const struct window *window, size_t fresh, size_t most,
					uint8_t *scratch)
{
	uint64_t joint = max_u64(window->start, window->end - fresh);
	size_t len = min_u64(joint - window->start, most);
	if (!len)
		return (struct span){ scratch, 0 };
	const struct piece *last = window->last;
	if (LIKELY(last->len == fresh && last->previous->len >= len))
		return (struct span){ last->previous->data + last->previous->len - len, len };
	if (last->len >= fresh + len)
		return (struct span){ last->data + last->len - fresh - len, len };
	return (struct span){ window_read(window, joint - len, joint, scratch), len };
}

bool window_equals(const struct window *window, uint64_t offset, struct span bytes)
{
	if (!bytes.len)
		return true;
	struct cursor cursor = seek(window, offset);
	for (size_t done = 0, len; done < bytes.len; done += len) {
		const uint8_t *data = step(&cursor, bytes.len - done, &len);
		if (memcmp(data, bytes.data + done, len) != 0)
			return false;
	}
	return true;
}

/* Asks for as many of a piece's last `len` bytes as it has, and returns how many it lacks. */
static ALWAYS_INLINE size_t prefetch_tail(const struct piece *piece, size_t len)
{
	const size_t has = min_u64(len, piece->len);
	prefetch_all(piece->data + piece->len - has, has);
	prefetch(piece->data + piece->len - 1);
	return len - has;
}

ALWAYS_INLINE size_t window_prefetch_end(const struct window *window, size_t len)
{
	const struct piece *last = window->last;
	const size_t lacking = last ? prefetch_tail(last, min_u64(len, window->end - window->start)) : 0;
	if (lacking)
		prefetch(last->previous);
	return lacking;
}

ALWAYS_INLINE void window_prefetch_earlier(const struct window *window, size_t lacking)
{
	prefetch_tail(window->last->previous, lacking);
}

ALWAYS_INLINE void window_prefetch_start(const struct window *window, size_t kept)
{
	const uint64_t held = window->end - window->start;
	if (held > kept && held >= kept + window->last->capacity)
		prefetch_all(window->last->next, PIECE_PREFETCHED);
}

ALWAYS_INLINE size_t window_last_len(const struct window *window)
{
	return window->last ? window->last->len : 0;
}
