/* The vector kernel: 32 bytes a step. The last step overlaps the one before, so nothing is read past the end.
 */
#include <immintrin.h>

#include "mspm/tables.h"

#define VECTOR __attribute__((target("avx2,bmi,bmi2")))
#define INLINE static inline __attribute__((always_inline)) VECTOR

enum { STEP = 32, BATCH = 64 };

/* Steps in which something passed the filter. Noting them without a branch spares most mispredictions. */
struct batch {
	uint32_t at[BATCH], passed[BATCH];
};

INLINE __m256i load(const uint8_t *at)
{
	return _mm256_loadu_si256((const __m256i *)at);
}

INLINE __m256i hash_eight(const uint8_t *at, unsigned gram)
{
	__m256i fold = _mm256_set1_epi32(FOLD_CASE);
	__m256i first = _mm256_or_si256(load(at), fold);
	if (gram == 3)
		first = _mm256_slli_epi32(first, 8);
	__m256i hash = _mm256_mullo_epi32(first, _mm256_set1_epi32((int)HASH_FIRST));
	if (gram != 8)
		return hash;
	__m256i second = _mm256_or_si256(load(at + 4), fold);
	return _mm256_add_epi32(hash, _mm256_mullo_epi32(second, _mm256_set1_epi32((int)HASH_SECOND)));
}

INLINE __m256i fetch_eight(const uint32_t *table, __m256i index)
{
#ifdef GATHER
	return _mm256_i32gather_epi32((const int *)table, index, 4);
#else
	uint32_t at[8] __attribute__((aligned(32)));
	_mm256_store_si256((__m256i *)at, index);
	__asm__("" : "+m"(at));
#define WORD(i) _mm256_castps_si256(_mm256_broadcast_ss((const float *)&table[at[i]]))
#define PAIR(i) _mm256_blend_epi32(WORD(i), WORD((i) + 1), 0xaa)
	return _mm256_blend_epi32(_mm256_blend_epi32(PAIR(0), PAIR(2), 0xcc),
				  _mm256_blend_epi32(PAIR(4), PAIR(6), 0xcc), 0xf0);
#endif
}

/* Probes at, at + 4, ... at + 28. Bit 4 * n + 3 of the result says that probe n passed. */
INLINE uint32_t probe_eight(const uint32_t *bloom, __m256i shift, const uint8_t *at, unsigned gram)
{
	__m256i hash = hash_eight(at, gram), five_bits = _mm256_set1_epi32(31);
	__m256i words = fetch_eight(bloom, _mm256_srlv_epi32(hash, shift));
	__m256i a =
		_mm256_sllv_epi32(words, _mm256_and_si256(_mm256_srli_epi32(hash, BLOOM_SHIFT_A), five_bits));
	__m256i b =
		_mm256_sllv_epi32(words, _mm256_and_si256(_mm256_srli_epi32(hash, BLOOM_SHIFT_B), five_bits));
	return (uint32_t)_mm256_movemask_epi8(_mm256_and_si256(a, b)) & 0x88888888U;
}

INLINE void tier_scan_vector(const struct mspm *mspm, const struct tier *tier, struct span bytes,
			     struct hits *hits, unsigned gram, unsigned stride)
{
	size_t reach = STEP - stride + (gram == 8 ? 8 : 4);
	if (bytes.len < reach) {
		tier_scan(mspm, tier, bytes, stride - 1, hits);
		return;
	}
	const uint32_t *bloom = tier->bloom;
	__m256i shift = _mm256_set1_epi32((int)tier->bloom_shift);
	size_t last = bytes.len - reach;
	for (size_t next = 0; next < last + STEP;) {
		struct batch batch;
		unsigned count = 0;
		for (size_t stop = min_u64(last + STEP, next + (size_t)BATCH * STEP); next < stop;
		     next += STEP) {
			size_t at = min_u64(next, last);
			uint32_t passed = 0;
#pragma GCC unroll 4
			for (unsigned phase = 0; phase < 4; phase += stride)
				passed |= probe_eight(bloom, shift, bytes.data + at + phase, gram) >>
					  (3 - phase);
			batch.at[count] = (uint32_t)at;
			batch.passed[count] = passed;
			count += passed != 0;
		}
		for (unsigned i = 0; i < count; i++)
			for (uint32_t passed = batch.passed[i]; passed; passed &= passed - 1)
				tier_confirm(mspm, tier, bytes, batch.at[i] + __builtin_ctz(passed), hits);
	}
	if (gram == 3)
		tier_scan(mspm, tier, bytes, bytes.len - 3, hits);
}

INLINE __m256i allowed_buckets(const struct masks *masks, unsigned place, const uint8_t *at)
{
	__m256i input = load(at + place), nibble = _mm256_set1_epi8(15);
	__m256i low =
		_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)masks->by_low_nibble[place]));
	__m256i high =
		_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)masks->by_high_nibble[place]));
	return _mm256_and_si256(
		_mm256_shuffle_epi8(low, _mm256_and_si256(input, nibble)),
		_mm256_shuffle_epi8(high, _mm256_and_si256(_mm256_srli_epi16(input, 4), nibble)));
}

/* The starts, of the 32 from `at`, where some bucket allows all four bytes. */
INLINE uint32_t masks_step(const struct masks *masks, const uint8_t *at)
{
	__m256i buckets = allowed_buckets(masks, 0, at);
#pragma GCC unroll 4
	for (unsigned place = 1; place < MASK_BYTES; place++)
		buckets = _mm256_and_si256(buckets, allowed_buckets(masks, place, at));
	return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(buckets, _mm256_setzero_si256()));
}

INLINE void masks_confirm(const struct mspm *mspm, struct span bytes, size_t from, uint32_t passed,
			  struct hits *hits)
{
	for (; passed; passed &= passed - 1) {
		size_t at = from + __builtin_ctz(passed);
		masks_scan(mspm, bytes, at, at + 1, hits);
	}
}

INLINE void masks_scan_vector(const struct mspm *mspm, struct span bytes, struct hits *hits)
{
	size_t at = 0;
	for (; at + STEP + MASK_BYTES - 1 <= bytes.len; at += STEP)
		masks_confirm(mspm, bytes, at, masks_step(mspm->masks, bytes.data + at), hits);
	/* A pattern that ends with the input allows any padding after it. */
	uint8_t padded[2 * STEP + MASK_BYTES] = { 0 };
	size_t rest = bytes.len - at;
	memcpy(padded, bytes.data + at, rest);
	for (size_t i = 0; i < rest; i += STEP)
		masks_confirm(mspm, bytes, at + i,
			      _bzhi_u32(masks_step(mspm->masks, padded + i), (unsigned)(rest - i)), hits);
}

VECTOR void scan_avx2(const struct mspm *mspm, struct span bytes, struct hits *hits)
{
	for (const struct tier *tier = mspm->tiers; tier < mspm->tiers + mspm->tier_count; tier++) {
		if (tier->gram == 8)
			tier_scan_vector(mspm, tier, bytes, hits, 8, 4);
		else if (tier->gram == 4)
			tier_scan_vector(mspm, tier, bytes, hits, 4, 2);
		else
			tier_scan_vector(mspm, tier, bytes, hits, 3, 1);
	}
	if (mspm->masks)
		masks_scan_vector(mspm, bytes, hits);
}
