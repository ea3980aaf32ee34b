/* The portable kernel, and confirmation. */
#include "mspm/tables.h"

static inline void confirm(const struct mspm *mspm, uint32_t pattern, struct span bytes, size_t start,
			   struct hits *hits)
{
	const struct confirm *wanted = &mspm->confirms[pattern];
	if (start + wanted->len > bytes.len)
		return;
	uint64_t head, tail;
	confirm_load(bytes.data + start, wanted->len, &head, &tail);
	if ((head | wanted->head_fold) == wanted->head && (tail | wanted->tail_fold) == wanted->tail)
		hits_add(hits, pattern, (uint32_t)start + wanted->len);
}

void tier_confirm(const struct mspm *mspm, const struct tier *tier, struct span bytes, size_t at,
		  struct hits *hits)
{
	uint32_t hash = gram_hash(tier, fold_case(load_padded(bytes, at)));
	at += tier->lead;
	const uint32_t *bucket = &tier->buckets[hash >> tier->bucket_shift];
	for (const struct gram *gram = tier->grams + bucket[0]; gram < tier->grams + bucket[1]; gram++)
		if (gram->hash == hash && gram->offset <= at)
			confirm(mspm, gram->pattern, bytes, at - gram->offset, hits);
}

static bool word_has(uint32_t word, uint64_t gram)
{
	return !(gram_bits(gram) & ~word);
}

static void tier_scan(const struct mspm *mspm, const struct tier *tier, struct span bytes, struct hits *hits)
{
	for (size_t at = 0; at + tier->lead + tier->gram <= bytes.len; at += tier->stride) {
		uint64_t probe = fold_case(load_padded(bytes, at));
		uint32_t word = tier->bloom[gram_hash(tier, probe) >> tier->bloom_shift];
		if (!word)
			continue;
		if (tier->lead ? word_has(word, probe & CONTEXT_LEFT) ||
					 word_has(word, probe & CONTEXT_RIGHT) || word_has(word, probe)
			       : word_has(word, probe & gram_mask(tier)))
			tier_confirm(mspm, tier, bytes, at, hits);
	}
}

void masks_confirm(const struct mspm *mspm, struct span bytes, size_t at, struct hits *hits)
{
	const struct masks *masks = mspm->masks;
	uint64_t here = load_padded(bytes, at);
	unsigned buckets = UINT8_MAX;
	for (size_t place = 0; place < MASK_BYTES; place++)
		buckets &= masks->by_byte[place][(uint8_t)(here >> 8 * place)];
	for (; buckets; buckets &= buckets - 1) {
		const uint32_t *start = &masks->bucket_start[__builtin_ctz(buckets)];
		for (uint32_t i = start[0]; i < start[1]; i++)
			if (masks->patterns[i].offset <= at)
				confirm(mspm, masks->patterns[i].pattern, bytes,
					at - masks->patterns[i].offset, hits);
	}
}

void scan_portable(const struct mspm *mspm, struct span bytes, struct hits *hits)
{
	for (const struct tier *tier = mspm->tiers; tier < mspm->tiers + mspm->tier_count; tier++)
		tier_scan(mspm, tier, bytes, hits);
	for (size_t at = 0; mspm->masks && at < bytes.len; at++)
		masks_confirm(mspm, bytes, at, hits);
}

void mspm_scan(const struct mspm *mspm, struct span bytes, struct hits *hits)
{
	hits->count = 0;
	if (bytes.len)
		mspm->scan(mspm, bytes, hits);
}
