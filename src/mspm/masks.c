/* Builds the shift-and masks: patterns share eight buckets so that each lets as little through as may be. */
#include <math.h>
#include <stdlib.h>

#include "base/heap.h"
#include "mspm/tables.h"

/* The nibbles that a bucket allows at each place, as bit sets. */
struct nibbles {
	uint16_t low[MASK_BYTES], high[MASK_BYTES];
};

static bool pattern_allows(const struct pattern *pattern, size_t place, uint8_t byte)
{
	return place >= pattern->len || pattern->bytes[place] == byte ||
	       (pattern->nocase && ascii_lower(pattern->bytes[place]) == ascii_lower(byte));
}

static struct nibbles nibbles_with(struct nibbles nibbles, const struct pattern *pattern)
{
	for (size_t place = 0; place < MASK_BYTES; place++) {
		uint8_t byte = pattern->bytes[place];
		bool any = place >= pattern->len;
		nibbles.low[place] |= any ? UINT16_MAX : 1U << (byte & 15);
		nibbles.high[place] |= any ? UINT16_MAX : 1U << (byte >> 4);
		if (pattern_allows(pattern, place, byte ^ 0x20))
			nibbles.high[place] |= 1U << ((byte ^ 0x20) >> 4);
	}
	return nibbles;
}

/* Roughly the share of positions that a bucket passes, in traffic that is mostly text. */
static float nibbles_pass_rate(const struct nibbles *nibbles)
{
	static const float high_share[16] = { .10F, .01F, .16F, .10F, .06F, .05F, .30F, .14F,
					      .01F, .01F, .01F, .01F, .01F, .01F, .01F, .01F };
	float rate = 1;
	for (size_t place = 0; place < MASK_BYTES; place++) {
		float share = 0;
		for (unsigned high = 0; high < 16; high++)
			share += nibbles->high[place] >> high & 1 ? high_share[high] : 0;
		rate *= share * (float)__builtin_popcount(nibbles->low[place]) / 16;
	}
	return rate;
}

static unsigned choose_bucket(struct nibbles buckets[MASK_BUCKETS], const struct pattern *pattern)
{
	unsigned best = 0;
	float least = INFINITY;
	for (unsigned bucket = 0; bucket < MASK_BUCKETS; bucket++) {
		struct nibbles with = nibbles_with(buckets[bucket], pattern);
		float added = nibbles_pass_rate(&with) - nibbles_pass_rate(&buckets[bucket]);
		if (added < least) {
			least = added;
			best = bucket;
		}
	}
	buckets[best] = nibbles_with(buckets[best], pattern);
	return best;
}

static void masks_enter(struct masks *masks, const struct pattern *pattern, uint8_t bucket_bit)
{
	for (size_t place = 0; place < MASK_BYTES; place++) {
		for (unsigned byte = 0; byte < 256; byte++) {
			if (!pattern_allows(pattern, place, (uint8_t)byte))
				continue;
			masks->by_low_nibble[place][byte & 15] |= bucket_bit;
			masks->by_high_nibble[place][byte >> 4] |= bucket_bit;
		}
	}
}

struct masks *masks_build(struct pool *pool, const struct pattern *patterns, struct members members)
{
	struct masks *masks = pool_alloc(pool, sizeof *masks + members.count * sizeof *masks->patterns);
	struct nibbles buckets[MASK_BUCKETS] = { 0 };
	struct {
		struct pattern pattern;
		uint32_t offset;
		unsigned bucket;
	} *pieces = heap_zalloc(members.count, sizeof *pieces);
	for (size_t i = 0; i < members.count; i++) {
		const struct pattern *whole = &patterns[members.patterns[i]];
		pieces[i].offset =
			(uint32_t)rarity_best_piece((struct span){ whole->bytes, whole->len }, MASK_BYTES);
		pieces[i].pattern = (struct pattern){ .len = (uint8_t)min_u64(whole->len, MASK_BYTES),
						      .nocase = whole->nocase };
		memcpy(pieces[i].pattern.bytes, whole->bytes + pieces[i].offset, pieces[i].pattern.len);
	}
	/* Shortest first: they widen a bucket most, so they should have the first choice. */
	for (unsigned len = 1; len <= MASK_BYTES; len++)
		for (size_t i = 0; i < members.count; i++)
			if (pieces[i].pattern.len == len)
				pieces[i].bucket = choose_bucket(buckets, &pieces[i].pattern);
	uint32_t placed = 0;
	for (unsigned bucket = 0; bucket < MASK_BUCKETS; bucket++) {
		for (size_t i = 0; i < members.count; i++) {
			if (pieces[i].bucket != bucket)
				continue;
			masks_enter(masks, &pieces[i].pattern, (uint8_t)(1U << bucket));
			masks->patterns[placed++] = (struct masked){ members.patterns[i], pieces[i].offset };
		}
		masks->bucket_start[bucket + 1] = placed;
	}
	free(pieces);
	return masks;
}
