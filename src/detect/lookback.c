#include "detect/lookback.h"

#include "mspm/search.h"

/* In more bytes than this, a vector search for each literal is quicker than noting their pairs. */
enum { MAX_PAIRED = 96 };

void lookback_init(struct lookback *lookback, const struct window *window, struct span fresh, uint64_t depth)
{
	lookback->window = window;
	lookback->fresh_from = max_u64(window->start, window->end - fresh.len);
	lookback->fresh_end = fresh.data && fresh.len >= MIN_STREAMED ? fresh.data + fresh.len : NULL;
	lookback->from = max_u64(window->start, lookback->fresh_from - min_u64(lookback->fresh_from, depth));
	lookback->gathered = NULL;
	lookback->has_pairs = false;
}

/* Each byte has its own place in the scratch space, so a longer gather leaves earlier views valid. */
static const uint8_t *gather(const struct lookback *lookback, uint64_t from, uint64_t to)
{
	uint8_t *scratch = lookback->scratch + (from - lookback->from);
	if (!lookback->fresh_end || to <= lookback->fresh_from)
		return window_read(lookback->window, from, to, scratch);
	const uint64_t joint = max_u64(from, lookback->fresh_from);
	const uint8_t *fresh = lookback->fresh_end - (lookback->window->end - joint);
	if (from == joint)
		return fresh;
	const uint8_t *older = window_read(lookback->window, from, joint, scratch);
	if (older != scratch)
		memcpy(scratch, older, joint - from);
	memcpy(scratch + (joint - from), fresh, to - joint);
	return scratch;
}

struct span lookback_bytes(struct lookback *lookback, uint64_t from)
{
	uint64_t end = lookback->window->end;
	if (from >= end)
		return (struct span){ lookback->scratch, 0 };
	if (!lookback->gathered || from < lookback->gathered_from) {
		lookback->gathered = gather(lookback, from, end);
		lookback->gathered_from = from;
	}
	return (struct span){ lookback->gathered + (from - lookback->gathered_from), end - from };
}

static struct span part(const struct lookback *lookback, uint64_t from, uint64_t to)
{
	if (lookback->gathered && from >= lookback->gathered_from)
		return (struct span){ lookback->gathered + (from - lookback->gathered_from), to - from };
	return (struct span){ gather(lookback, from, to), to - from };
}

static bool has(struct span bytes, const struct literal *literal)
{
	return search_literal(bytes, (struct span){ literal->bytes, literal->len }, literal->nocase);
}

static unsigned pair_bit(const uint8_t *pair)
{
	return (load_le16(pair) | 0x2020U) * 0x9e3779b1U >> 23;
}

static_assert(PAIR_WORDS * 64 == 1 << (32 - 23), "each pair has a bit");

static bool may_end_in_fresh(struct lookback *lookback, const struct literal *literal)
{
	if (lookback->window->end - lookback->fresh_from > MAX_PAIRED || literal->len < 2)
		return true;
	if (!lookback->has_pairs) {
		const struct span bytes =
			part(lookback, lookback->fresh_from - (lookback->fresh_from > lookback->from),
			     lookback->window->end);
		memset(lookback->pairs, 0, sizeof lookback->pairs);
		for (size_t i = 0; i + 1 < bytes.len; i++)
			lookback->pairs[pair_bit(bytes.data + i) / 64] |= BIT(pair_bit(bytes.data + i) % 64);
		lookback->has_pairs = true;
	}
	const unsigned bit = pair_bit(literal->bytes + literal->len - 2);
	return lookback->pairs[bit / 64] & BIT(bit % 64);
}

bool lookback_has_fresh(struct lookback *lookback, const struct literal *literal)
{
	if (lookback->fresh_from == lookback->window->end || !may_end_in_fresh(lookback, literal))
		return false;
	uint64_t overlap = min_u64(literal->len - 1, lookback->fresh_from - lookback->from),
		 end = lookback->window->end;
	/* Fresh bytes are mostly one piece, so only those round the joint need gathering. */
	return has(part(lookback, lookback->fresh_from, end), literal) ||
	       (overlap && has(part(lookback, lookback->fresh_from - overlap,
				    min_u64(end, lookback->fresh_from + literal->len - 1)),
			       literal));
}

struct view lookback_early(const struct lookback *lookback, const struct literal *literal)
{
	uint64_t to = min_u64(lookback->window->end, (uint64_t)literal->last + literal->len);
	uint64_t from = max_u64(literal->first, lookback->from);
	return from < to ? (struct view){ part(lookback, from, to), from, VIEW_OPEN }
			 : (struct view){ .base = to };
}

bool view_has(const struct view *view, const struct literal *literal)
{
	uint64_t end = view->base + view->bytes.len, from = max_u64(literal->first, view->base);
	uint64_t to = literal->last == LITERAL_ANYWHERE
			      ? end
			      : min_u64(end, (uint64_t)literal->last + literal->len);
	if (literal->at_end && view->end == VIEW_COMPLETE)
		from = max_u64(from, end - min_u64(end, literal->len));
	return from < to && has((struct span){ view->bytes.data + (from - view->base), to - from }, literal);
}

bool view_is_past(const struct view *view, const struct literal *literal)
{
	return literal->last != LITERAL_ANYWHERE &&
	       view->base + view->bytes.len >= (uint64_t)literal->last + literal->len;
}
