/* Chooses a fast pattern's secondary pattern: the rarest piece of the rule that must lie close to its
 * pattern. */
#include <math.h>

#include "compile/compiler.h"

/* Further off, it would seldom be in the same segment. */
enum { NEAR_BYTES = 256 };

struct best {
	struct secondary secondary;
	float bits;
	const struct literal *fast_pattern;
};

/* `part` is of a literal, and starts from `least` to `most` bytes after the end of the fast pattern's
 * pattern. */
static void offer(struct best *best, struct span part, bool nocase, int64_t least, int64_t most)
{
	size_t len = min_u64(part.len, MAX_PATTERN);
	int64_t at = (int64_t)rarity_best_piece(part, len);
	int64_t from = least + at, to = most + at + (int64_t)len;
	float bits = rarity_bits((struct span){ part.data + at, len }) - log2f((float)(most - least + 1));
	if (from < -NEAR_BYTES || to > NEAR_BYTES || bits <= best->bits)
		return;
	best->bits = bits;
	best->secondary =
		(struct secondary){ { .len = (uint8_t)len, .nocase = nocase }, (int16_t)from, (int16_t)to };
	memcpy(best->secondary.pattern.bytes, part.data + at, len);
}

/* Text that sets the fast pattern off often does so again nearby, so a part of the fast pattern proves
 * little. */
static void offer_whole(struct best *best, const struct literal *literal, int64_t least, int64_t most)
{
	if (!memmem(best->fast_pattern->bytes, best->fast_pattern->len, literal->bytes, literal->len))
		offer(best, (struct span){ literal->bytes, literal->len }, literal->nocase, least, most);
}

struct secondary secondary_choose(const struct rule *rule, const struct literal *literal, size_t piece_end)
{
	struct best best = { .fast_pattern = literal };
	const int64_t start = -(int64_t)piece_end, end = start + literal->len;
	if (piece_end > MAX_PATTERN)
		offer(&best, (struct span){ literal->bytes, piece_end - MAX_PATTERN }, literal->nocase, start,
		      start);
	if (end)
		offer(&best, (struct span){ literal->bytes + piece_end, (size_t)end }, literal->nocase, 0, 0);

	int64_t least = start, most = start;
	for (const struct literal *later = literal; later->is_tied; later--) {
		least -= later->max_gap + (int64_t)later[-1].len;
		most -= later->min_gap + (int64_t)later[-1].len;
		offer_whole(&best, later - 1, least, most);
	}
	least = most = end;
	for (const struct literal *next = literal + 1;
	     next < rule->literals + rule->literal_count && next->is_tied; next++) {
		offer_whole(&best, next, least + next->min_gap, most + next->max_gap);
		least += next->min_gap + (int64_t)next->len;
		most += next->max_gap + (int64_t)next->len;
	}
	return best.secondary;
}
