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

static inline uint32_t hash_at(const struct tier *tier, struct span bytes, size_t at)
{
	if (LIKELY(at + 4 <= bytes.len))
		return gram_hash(bytes.data + at, tier->gram);
	uint8_t last[8] = { bytes.data[at], bytes.data[at + 1], bytes.data[at + 2] };
	return gram_hash(last, tier->gram);
}

void tier_confirm(const struct mspm *mspm, const struct tier *tier, struct span bytes, size_t at,
		  struct hits *hits)
{
	uint32_t hash = hash_at(tier, bytes, at);
	const uint32_t *bucket = &tier->buckets[hash >> tier->bucket_shift];
	for (const struct gram *gram = tier->grams + bucket[0]; gram < tier->grams + bucket[1]; gram++)
		if (gram->hash == hash && gram->offset <= at)
			confirm(mspm, gram->pattern, bytes, at - gram->offset, hits);
}

void tier_scan(const struct mspm *mspm, const struct tier *tier, struct span bytes, size_t from,
	       struct hits *hits)
{
	for (size_t at = from; at + tier->gram <= bytes.len; at += tier->stride) {
		uint32_t hash = hash_at(tier, bytes, at);
		uint32_t bits = bloom_bits(hash);
		if (UNLIKELY((tier->bloom[hash >> tier->bloom_shift] & bits) == bits))
			tier_confirm(mspm, tier, bytes, at, hits);
	}
}

void masks_scan(const struct mspm *mspm, struct span bytes, size_t from, size_t to, struct hits *hits)
{
	const struct masks *masks = mspm->masks;
	for (size_t at = from; at < to; at++) {
		unsigned buckets = masks->by_byte[0][bytes.data[at]];
		for (size_t i = 1; i < MASK_BYTES; i++)
			buckets &=
				at + i < bytes.len ? masks->by_byte[i][bytes.data[at + i]] : masks->ended[i];
		for (; buckets; buckets &= buckets - 1) {
			const uint32_t *start = &masks->bucket_start[__builtin_ctz(buckets)];
			for (uint32_t i = start[0]; i < start[1]; i++)
				confirm(mspm, masks->patterns[i], bytes, at, hits);
		}
	}
}

void scan_portable(const struct mspm *mspm, struct span bytes, struct hits *hits)
{
	for (const struct tier *tier = mspm->tiers; tier < mspm->tiers + mspm->tier_count; tier++)
		tier_scan(mspm, tier, bytes, tier->stride - 1, hits);
	if (mspm->masks)
		masks_scan(mspm, bytes, 0, bytes.len, hits);
}

void mspm_scan(const struct mspm *mspm, struct span bytes, struct hits *hits)
{
	hits->count = 0;
	if (bytes.len)
		mspm->scan(mspm, bytes, hits);
}
