/*
 * The hash filter. Patterns are sorted into tiers by length. A tier probes the input only at every `stride`th
 * position, hashing the `gram` bytes there into a small Bloom filter. That finds every pattern of at least
 * gram + stride - 1 bytes, because `stride` overlapping grams of each are entered. What is too short for any
 * tier goes through shift-and masks. Letter case is folded away for hashing, and checked on confirmation.
 */
#pragma once

#include "weir/mspm.h"

enum { TIERS_MOST = 3, MASK_BYTES = 4, MASK_BUCKETS = 8 };

#define FOLD_CASE 0x20202020U
#define HASH_FIRST 0x9e3779b1U
#define HASH_SECOND 0x85ebca6bU
/* Where in a gram's hash its two Bloom bits are named; the top bits choose the word. */
enum { BLOOM_SHIFT_A = 13, BLOOM_SHIFT_B = 8 };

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
	unsigned bloom_shift, bucket_shift;
	uint32_t *bloom;
	uint32_t *buckets; /* each one's first index in `grams`, and one more to end the last */
	struct gram *grams;
};

/* For each of a pattern's first bytes, the buckets that allow each value there. */
struct masks {
	uint8_t by_low_nibble[MASK_BYTES][16], by_high_nibble[MASK_BYTES][16];
	uint8_t by_byte[MASK_BYTES][256];
	uint8_t ended[MASK_BYTES]; /* buckets with a pattern that needs no byte here */
	uint32_t bucket_start[MASK_BUCKETS + 1];
	uint32_t patterns[];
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

/* Reads four bytes for a gram of three. */
static inline uint32_t gram_hash(const uint8_t *at, unsigned gram)
{
	uint32_t first = load_le32(at) | FOLD_CASE;
	if (gram == 3)
		first <<= 8;
	return first * HASH_FIRST + (gram == 8 ? (load_le32(at + 4) | FOLD_CASE) * HASH_SECOND : 0);
}

/* Each of the two bits is counted from the top, which suits the vector kernel. */
static inline uint32_t bloom_bits(uint32_t hash)
{
	return 1U << 31 >> (hash >> BLOOM_SHIFT_A & 31) | 1U << 31 >> (hash >> BLOOM_SHIFT_B & 31);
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

/* The portable kernel's parts, which the vector kernel uses for confirming and for leftovers. */
void tier_scan(const struct mspm *mspm, const struct tier *tier, struct span bytes, size_t from,
	       struct hits *hits);
void tier_confirm(const struct mspm *mspm, const struct tier *tier, struct span bytes, size_t at,
		  struct hits *hits);
void masks_scan(const struct mspm *mspm, struct span bytes, size_t from, size_t to, struct hits *hits);

bool hyperscan_compile(struct mspm *mspm, const struct pattern *patterns, struct error *error);
void hyperscan_destroy(struct mspm *mspm);
void hyperscan_fit(struct hits *hits, const struct mspm *mspm);
void hyperscan_fini(struct hits *hits);
