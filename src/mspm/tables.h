/*
 * The hash filter. Patterns are sorted into tiers by length. A tier probes the input only at every `stride`th
 * position, which finds every pattern that has a whole gram at each of `stride` successive offsets. A probe's
 * gram chooses one word of a Bloom filter. At the longest stride, the bits in that word are chosen by the
 * gram with its two neighbours on the left, the right or both, whichever the pattern has. So patterns from
 * seven bytes up share one fetch, and are each tested on at least six. What is too short for any tier goes
 * through shift-and masks. Letter case is folded away for hashing, and checked on confirmation.
 */
#pragma once

#include "weir/mspm.h"

enum { TIERS_MOST = 3, MASK_BYTES = 4, MASK_BUCKETS = 8 };

#define HASH_WORD 0x9e3779b1U
/* Pairs of 16-bit factors, for choosing bits within a word. */
#define MIX_FIRST 0x6a4d7b1fU
#define MIX_SECOND 0x5c6b79a3U

enum { MIX_SHIFT = 4 };

/* A probe reads eight bytes. At the longest stride its gram is the middle four, and these are its contexts.
 */
enum { WIDE_LEAD = 2 };
#define CONTEXT_LEFT (UINT64_MAX >> 16)
#define CONTEXT_RIGHT (UINT64_MAX << 16)

/* A pattern as two overlapping words, so that confirming it reads nothing outside it. */
struct confirm {
	uint64_t head, tail;
	uint64_t head_fold, tail_fold; /* 0x20 at each letter whose case is free */
	uint32_t len;
};

struct gram {
	uint32_t hash;
	uint32_t pattern : 28;
	uint32_t offset : 4; /* of the gram in its pattern */
};

struct tier {
	unsigned gram, stride;
	unsigned lead; /* bytes of a probe before its gram */
	unsigned bloom_shift, bucket_shift;
	uint32_t *bloom;
	uint32_t *buckets; /* each one's first index in `grams`, and one more to end the last */
	struct gram *grams;
};

/* For each of a pattern's four rarest bytes, the buckets that allow each value there. */
struct masks {
	uint8_t by_low_nibble[MASK_BYTES][16], by_high_nibble[MASK_BYTES][16];
	uint8_t by_byte[MASK_BYTES][256];
	uint32_t bucket_start[MASK_BUCKETS + 1];
	struct masked {
		uint32_t pattern, offset;
	} patterns[];
};

struct mspm {
	void (*scan)(const struct mspm *mspm, struct span bytes, struct hits *hits);
	struct confirm *confirms;
	struct masks *masks;
	unsigned tier_count;
	struct tier tiers[TIERS_MOST];
	size_t pattern_count;
	void *hyperscan;
};

/* Sets bit 5 wherever bit 6 is set. Unlike setting it everywhere, that keeps zeros and spaces apart. */
static inline uint64_t fold_case(uint64_t bytes)
{
	return bytes | (bytes >> 1 & UINT64_C(0x2020202020202020));
}

static inline uint64_t gram_mask(const struct tier *tier)
{
	return (BIT(8 * tier->gram) - 1) << 8 * tier->lead;
}

/* `probe` is folded. A gram in its middle has its halves exchanged, as a vector blend leaves them. */
static inline uint32_t gram_hash(const struct tier *tier, uint64_t probe)
{
	uint64_t gram = probe & gram_mask(tier);
	return (uint32_t)(gram | gram >> 32) * HASH_WORD;
}

static inline uint32_t mix_pairs(uint32_t value, uint32_t factors)
{
	return (uint32_t)((int16_t)value * (int16_t)factors) +
	       (uint32_t)((int16_t)(value >> 16) * (int16_t)(factors >> 16));
}

/* One bit in each byte of a word, which a vector shuffle makes cheaply. */
static inline uint32_t gram_bits(uint64_t gram)
{
	uint32_t mix =
		(mix_pairs((uint32_t)gram, MIX_FIRST) + mix_pairs((uint32_t)(gram >> 32), MIX_SECOND)) >>
		MIX_SHIFT;
	return 1U << (mix & 7) | 1U << 8 << (mix >> 8 & 7) | 1U << 16 << (mix >> 16 & 7) |
	       1U << 24 << (mix >> 24 & 7);
}

/* Up to eight bytes, padded with zeros. */
static inline uint64_t load_padded(struct span bytes, size_t at)
{
	if (LIKELY(at + 8 <= bytes.len))
		return load_le64(bytes.data + at);
	if (bytes.len >= 8)
		return load_le64(bytes.data + bytes.len - 8) >> 8 * (at + 8 - bytes.len);
	uint64_t value = 0;
	for (size_t i = bytes.len; i-- > at;)
		value = value << 8 | bytes.data[i];
	return value;
}

static inline void confirm_load(const uint8_t *at, uint32_t len, uint64_t *head, uint64_t *tail)
{
	if (len >= 8) {
		*head = load_le64(at);
		*tail = load_le64(at + len - 8);
	} else if (len >= 4) {
		*head = load_le32(at);
		*tail = load_le32(at + len - 4);
	} else {
		*head = at[0] | (uint32_t)at[len / 2] << 8;
		*tail = at[len - 1];
	}
}

static inline void hits_add(struct hits *hits, uint32_t pattern, uint32_t end)
{
	uint32_t slot = hits->slots[pattern];
	if (slot < hits->count && hits->items[slot].pattern == pattern) {
		struct hit *hit = &hits->items[slot];
		hit->first_end = (uint32_t)min_u64(hit->first_end, end);
		hit->last_end = (uint32_t)max_u64(hit->last_end, end);
	} else {
		hits->slots[pattern] = hits->count;
		hits->items[hits->count++] = (struct hit){ pattern, end, end };
	}
}

void scan_portable(const struct mspm *mspm, struct span bytes, struct hits *hits);
void scan_avx2(const struct mspm *mspm, struct span bytes, struct hits *hits);

/* Both kernels confirm with these, at each position that passed. */
void tier_confirm(const struct mspm *mspm, const struct tier *tier, struct span bytes, size_t at,
		  struct hits *hits);
void masks_confirm(const struct mspm *mspm, struct span bytes, size_t at, struct hits *hits);

bool hyperscan_compile(struct mspm *mspm, const struct pattern *patterns, struct error *error);
void hyperscan_destroy(struct mspm *mspm);
void hyperscan_fit(struct hits *hits, const struct mspm *mspm);
void hyperscan_fini(struct hits *hits);
