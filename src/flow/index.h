/*
 * From a flow's hash to the number of its entry. A bucket is one cache line of short signatures and numbers;
 * a full one spills into the next and counts that, so a lookup goes on only while something has spilled.
 */
#pragma once

#include <assert.h>
#include <emmintrin.h>

#include "base/bytes.h"

enum { SLOTS = 10 };
enum { NO_ENTRY }; /* entries count from 1, so that untouched memory is empty */

struct bucket {
	uint16_t signature[SLOTS]; /* 0 for a free slot */
	uint32_t spilled;	   /* flows that lie further on because this bucket was full */
	uint32_t entry[SLOTS];
};

static_assert(sizeof(struct bucket) == CACHE_LINE, "a bucket is one cache line");

struct index {
	struct bucket *buckets;
	uint32_t mask; /* one less than their number, a power of two */
};

static inline struct bucket *bucket_at(const struct index *index, uint32_t place)
{
	return &index->buckets[place & index->mask];
}

static inline uint16_t signature_of(uint32_t hash)
{
	return (uint16_t)(hash >> 16 | 1);
}

/* A bit for each slot with this signature. A loop's exit would be mispredicted for most packets. */
static inline unsigned slots_signed(const struct bucket *bucket, uint16_t signature)
{
	const __m128i *halves = (const __m128i *)bucket;
	__m128i wanted = _mm_set1_epi16((short)signature);
	__m128i equal =
		_mm_packs_epi16(_mm_cmpeq_epi16(halves[0], wanted), _mm_cmpeq_epi16(halves[1], wanted));
	return (unsigned)_mm_movemask_epi8(equal) & (BIT(SLOTS) - 1);
}

/* There must be a free slot. */
void index_add(struct index *index, uint32_t hash, uint32_t entry);
/* It must be there. */
void index_remove(struct index *index, uint32_t hash, uint32_t entry);
