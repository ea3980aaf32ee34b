/* Builds the hash filter's tables. */
#include <math.h>
#include <stdlib.h>

#include "mspm/tables.h"
#include "weir/heap.h"

enum {
	/* With more patterns than this, the masks' eight buckets let too much through. */
	MASKED_MOST = 48,
	/* Many filters share the L1 cache, so past this size a word holds up to two grams. */
	BLOOM_SMALL_WORDS_LOG2 = 9,
	BLOOM_GRAMS_PER_WORD_LOG2 = 1,
	PATTERNS_MOST = 1 << 24,
};

static const struct tier shapes[TIERS_MOST] = { { .gram = 4, .stride = 4, .lead = WIDE_LEAD },
						{ .gram = 4, .stride = 2 },
						{ .gram = 3, .stride = 1 } };
enum { MASKED = TIERS_MOST };

struct members {
	uint32_t *patterns;
	size_t count;
};

static unsigned log2_up(size_t value)
{
	return value < 2 ? 1 : 64 - (unsigned)__builtin_clzll(value - 1);
}

static bool is_letter(uint8_t c)
{
	return (uint8_t)((c | 0x20) - 'a') < 26;
}

static struct confirm confirm_for(const struct pattern *pattern)
{
	uint8_t value[PATTERN_MOST] = { 0 }, fold[PATTERN_MOST] = { 0 };
	for (size_t i = 0; i < pattern->len; i++) {
		fold[i] = pattern->nocase && is_letter(pattern->bytes[i]) ? 0x20 : 0;
		value[i] = pattern->bytes[i] | fold[i];
	}
	struct confirm confirm = { .len = pattern->len };
	confirm_load(value, pattern->len, &confirm.head, &confirm.tail);
	confirm_load(fold, pattern->len, &confirm.head_fold, &confirm.tail_fold);
	return confirm;
}

/* What a probe sees of a pattern when its gram is at `offset`. */
struct sighting {
	struct span bytes;
	uint32_t hash, bits;
};

static struct sighting sight(const struct tier *tier, const struct pattern *pattern, size_t offset)
{
	size_t left = offset >= tier->lead ? tier->lead : 0;
	size_t right = offset + tier->gram + tier->lead <= pattern->len ? tier->lead : 0;
	struct span bytes = { pattern->bytes + offset - left, left + tier->gram + right };
	uint64_t probe = fold_case(load_padded(bytes, 0)) << 8 * (tier->lead - left);
	return (struct sighting){ bytes, gram_hash(tier, probe), gram_bits(probe) };
}

/* Where the pattern's grams start: those least likely to be met, in words that are neither full nor often
 * probed. */
static size_t choose_grams(const struct tier *tier, const struct pattern *pattern)
{
	float costs[PATTERN_MOST] = { 0 }, least = INFINITY;
	size_t best = 0;
	for (size_t at = 0; at + tier->gram <= pattern->len; at++) {
		struct sighting seen = sight(tier, pattern, at);
		float fill =
			(float)__builtin_popcount(tier->bloom[seen.hash >> tier->bloom_shift] | seen.bits) /
			32;
		float word_rate = exp2f(-rarity_bits((struct span){ pattern->bytes + at, tier->gram })) +
				  exp2f(-(float)(32 - tier->bloom_shift));
		costs[at] = exp2f(-rarity_bits(seen.bytes)) + word_rate * fill * fill * fill * fill;
		if (at + 1 < tier->stride)
			continue;
		float cost = 0;
		for (size_t i = 0; i < tier->stride; i++)
			cost += costs[at - i];
		if (cost < least) {
			least = cost;
			best = at + 1 - tier->stride;
		}
	}
	return best;
}

static void tier_build(struct tier *tier, const struct pattern *patterns, struct members members)
{
	size_t count = members.count * tier->stride;
	unsigned bucket_bits = log2_up(count);
	unsigned bloom_bits_log2 = (unsigned)max_u64(min_u64(bucket_bits + 1, BLOOM_SMALL_WORDS_LOG2),
						     bucket_bits - BLOOM_GRAMS_PER_WORD_LOG2);
	tier->bucket_shift = 32 - bucket_bits;
	tier->bloom_shift = 32 - bloom_bits_log2;
	tier->bloom = heap_zalloc(BIT(bloom_bits_log2), sizeof *tier->bloom);
	tier->buckets = heap_zalloc(BIT(bucket_bits) + 1, sizeof *tier->buckets);
	tier->grams = heap_zalloc(count, sizeof *tier->grams);

	struct gram *unsorted = heap_zalloc(count, sizeof *unsorted);
	for (size_t i = 0; i < members.count; i++) {
		const struct pattern *pattern = &patterns[members.patterns[i]];
		size_t start = choose_grams(tier, pattern);
		for (size_t phase = 0; phase < tier->stride; phase++) {
			struct sighting seen = sight(tier, pattern, start + phase);
			uint32_t hash = seen.hash;
			unsorted[i * tier->stride + phase] =
				(struct gram){ hash, members.patterns[i], start + phase };
			tier->bloom[hash >> tier->bloom_shift] |= seen.bits;
			tier->buckets[hash >> tier->bucket_shift]++;
		}
	}
	for (size_t i = 1; i <= BIT(bucket_bits); i++)
		tier->buckets[i] += tier->buckets[i - 1];
	for (size_t i = 0; i < count; i++)
		tier->grams[--tier->buckets[unsorted[i].hash >> tier->bucket_shift]] = unsorted[i];
	free(unsorted);
}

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
			masks->by_byte[place][byte] |= bucket_bit;
			masks->by_low_nibble[place][byte & 15] |= bucket_bit;
			masks->by_high_nibble[place][byte >> 4] |= bucket_bit;
		}
	}
}

static struct masks *masks_build(const struct pattern *patterns, struct members members)
{
	struct masks *masks = heap_zalloc(1, sizeof *masks + members.count * sizeof *masks->patterns);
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

static unsigned longest_stride_for(const struct pattern *pattern)
{
	unsigned shape = 0;
	while (shape < TIERS_MOST && pattern->len < shapes[shape].gram + shapes[shape].stride - 1)
		shape++;
	return shape;
}

static void members_move(struct members *from, struct members *to)
{
	for (size_t i = 0; i < from->count; i++)
		*APPEND(to->patterns, to->count) = from->patterns[i];
	from->count = 0;
}

/* Each tier is a pass over the input, so a nearly empty one joins another that can take its patterns. */
static void merge_passes(struct members groups[TIERS_MOST + 1])
{
	for (unsigned shape = TIERS_MOST; shape-- > 0;) {
		bool saves_a_pass = shape || groups[MASKED].count;
		if (saves_a_pass &&
		    groups[shape].count + groups[MASKED].count <= (shape ? MASKED_MOST : MASKED_MOST / 2))
			members_move(&groups[shape], &groups[MASKED]);
		else if (shape + 1 < TIERS_MOST && groups[shape + 1].count &&
			 groups[shape].count <= (shape ? 8 : 1) * (size_t)MASKED_MOST)
			members_move(&groups[shape], &groups[shape + 1]);
	}
}

static void filter_build(struct mspm *mspm, const struct pattern *patterns)
{
	struct members groups[TIERS_MOST + 1] = { 0 };
	mspm->confirms = heap_zalloc(mspm->pattern_count, sizeof *mspm->confirms);
	for (uint32_t i = 0; i < mspm->pattern_count; i++) {
		struct members *group = &groups[longest_stride_for(&patterns[i])];
		*APPEND(group->patterns, group->count) = i;
		mspm->confirms[i] = confirm_for(&patterns[i]);
	}
	merge_passes(groups);
	for (unsigned shape = 0; shape < TIERS_MOST; shape++) {
		if (!groups[shape].count)
			continue;
		mspm->tiers[mspm->tier_count] = shapes[shape];
		tier_build(&mspm->tiers[mspm->tier_count++], patterns, groups[shape]);
	}
	if (groups[MASKED].count)
		mspm->masks = masks_build(patterns, groups[MASKED]);
	for (unsigned i = 0; i <= MASKED; i++)
		free(groups[i].patterns);
}

struct mspm *mspm_compile(const struct pattern *patterns, size_t count, enum mspm_kernel kernel,
			  struct error *error)
{
	if (count > PATTERNS_MOST) {
		error_set(error, "%zu fast patterns are more than the limit of %d", count, PATTERNS_MOST);
		return NULL;
	}
	struct mspm *mspm = heap_zalloc(1, sizeof *mspm);
	mspm->pattern_count = count;
	if (kernel == MSPM_HYPERSCAN) {
		if (hyperscan_compile(mspm, patterns, error))
			return mspm;
		free(mspm);
		return NULL;
	}
	bool has_vectors = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
	mspm->scan = kernel == MSPM_FASTEST && has_vectors ? scan_avx2 : scan_portable;
	filter_build(mspm, patterns);
	return mspm;
}

void mspm_destroy(struct mspm *mspm)
{
	if (!mspm)
		return;
	for (unsigned i = 0; i < mspm->tier_count; i++) {
		free(mspm->tiers[i].bloom);
		free(mspm->tiers[i].buckets);
		free(mspm->tiers[i].grams);
	}
	hyperscan_destroy(mspm);
	free(mspm->masks);
	free(mspm->confirms);
	free(mspm);
}

void hits_fit(struct hits *hits, const struct mspm *mspm)
{
	hyperscan_fit(hits, mspm);
	if (mspm->pattern_count <= hits->room)
		return;
	free(hits->items);
	free(hits->slots);
	hits->room = mspm->pattern_count;
	hits->items = heap_zalloc(hits->room, sizeof *hits->items);
	hits->slots = heap_zalloc(hits->room, sizeof *hits->slots);
}

void hits_fini(struct hits *hits)
{
	hyperscan_fini(hits);
	free(hits->items);
	free(hits->slots);
}
