/* The vector kernel: 32 bytes a step. The last steps read a padded copy, so nothing is read past the end. */
#include <immintrin.h>

#include "mspm/tables.h"

#define VECTOR __attribute__((target("avx2,bmi,bmi2")))
#define INLINE static inline __attribute__((always_inline)) VECTOR

enum { STEP = 32, OVERREAD = 4, TAIL = 2 * STEP, BATCH = 64 };

/* Each pass is compiled apart, with its shape as a constant. */
enum pass { PASS_STRIDE_4, PASS_STRIDE_2, PASS_STRIDE_1, PASS_MASKS };

struct input {
	struct span bytes;
	size_t whole;	     /* steps before this offset can read in place */
	const uint8_t *rest; /* the copy of the bytes from there */
};

INLINE __m256i load(const uint8_t *at)
{
	return _mm256_loadu_si256((const __m256i *)at);
}

INLINE __m256i splat(uint32_t value)
{
	return _mm256_set1_epi32((int)value);
}

/* Measured no slower than vpgatherdd, which many processors run far more slowly. */
INLINE __m256i fetch_eight(const uint32_t *table, __m256i index)
{
	uint32_t at[8] __attribute__((aligned(32)));
	_mm256_store_si256((__m256i *)at, index);
	__asm__("" : "+m"(at)); /* loads are cheaper than the extracts that the compiler would choose */
#define WORD(i) splat(table[at[i]])
#define PAIR(i) _mm256_blend_epi32(WORD(i), WORD((i) + 1), 0xaa)
#define QUAD(i) _mm256_blend_epi32(PAIR(i), PAIR((i) + 2), 0xcc)
	return _mm256_blend_epi32(QUAD(0), QUAD(4), 0xf0);
}

INLINE __m256i words_have(__m256i words, __m256i mix)
{
	__m256i places = _mm256_and_si256(_mm256_srli_epi32(mix, MIX_SHIFT), _mm256_set1_epi8(7));
	__m256i bits =
		_mm256_shuffle_epi8(_mm256_set1_epi64x((long long)UINT64_C(0x8040201008040201)), places);
	return _mm256_cmpeq_epi32(_mm256_and_si256(words, bits), bits);
}

INLINE __m256i load_folded(const uint8_t *at)
{
	__m256i bytes = load(at);
	return _mm256_or_si256(bytes, _mm256_and_si256(_mm256_srli_epi32(bytes, 1), _mm256_set1_epi8(0x20)));
}

INLINE __m256i mix(__m256i values, uint32_t factors)
{
	return _mm256_madd_epi16(values, splat(factors));
}

INLINE __m256i words_for(const uint32_t *bloom, __m256i shift, __m256i grams)
{
	return fetch_eight(bloom, _mm256_srlv_epi32(_mm256_mullo_epi32(grams, splat(HASH_WORD)), shift));
}

/* Probes at, at + 4, ... at + 28. Bit 4 * n of the result says that probe n passed. */
INLINE uint32_t probe_eight(const uint32_t *bloom, __m256i shift, const uint8_t *at, enum pass pass)
{
	__m256i first = load_folded(at), passed;
	if (pass == PASS_STRIDE_4) {
		__m256i second = load_folded(at + 4);
		__m256i words = words_for(bloom, shift, _mm256_blend_epi16(second, first, 0xaa));
		__m256i left = mix(first, MIX_FIRST), right = mix(second, MIX_SECOND);
		passed = words_have(words, _mm256_add_epi32(left, right));
		passed |= words_have(words, _mm256_add_epi32(left, mix(second, MIX_SECOND & 0xffffU)));
		passed |= words_have(words, _mm256_add_epi32(mix(first, MIX_FIRST & 0xffff0000U), right));
	} else {
		if (pass == PASS_STRIDE_1)
			first = _mm256_and_si256(first, splat(UINT32_MAX >> 8));
		passed = words_have(words_for(bloom, shift, first), mix(first, MIX_FIRST));
	}
	return (uint32_t)_mm256_movemask_epi8(passed) & 0x11111111U;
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

/* The positions, of the 32 from `at`, that pass. */
INLINE uint32_t step(const void *table, __m256i shift, const uint8_t *at, enum pass pass)
{
	if (pass == PASS_MASKS) {
		__m256i buckets = allowed_buckets(table, 0, at);
#pragma GCC unroll 4
		for (unsigned place = 1; place < MASK_BYTES; place++)
			buckets = _mm256_and_si256(buckets, allowed_buckets(table, place, at));
		return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(buckets, _mm256_setzero_si256()));
	}
	uint32_t passed = 0;
#pragma GCC unroll 4
	for (unsigned phase = 0; phase < 4; phase += 4 >> pass)
		passed |= probe_eight(table, shift, at + phase, pass) << phase;
	return passed;
}

INLINE uint64_t steps_that_passed(const uint32_t *passed, size_t count)
{
	uint64_t idle = 0;
	if (count <= 2)
		return BIT(count) - 1; /* too few to pay for the wait on their stores */
	for (size_t i = 0; i < count; i += 8) {
		__m256i zero = _mm256_cmpeq_epi32(load((const uint8_t *)&passed[i]), _mm256_setzero_si256());
		idle |= (uint64_t)_mm256_movemask_ps(_mm256_castsi256_ps(zero)) << i;
	}
	return _bzhi_u64(~idle, (unsigned)count);
}

INLINE void run_pass(const struct mspm *mspm, const struct tier *tier, const struct input *input,
		     struct hits *hits, enum pass pass)
{
	const void *table = pass == PASS_MASKS ? (const void *)mspm->masks : tier->bloom;
	__m256i shift = splat(pass == PASS_MASKS ? 0 : tier->bloom_shift);
	struct span bytes = input->bytes;
	size_t whole = input->whole;
	for (size_t from = 0; from < bytes.len; from += (size_t)BATCH * STEP) {
		/* No branch and no address here depends on a result, so the steps overlap fully. */
		uint32_t passed[BATCH + 8];
		size_t count = 0, at = from, stop = min_u64(bytes.len, from + (size_t)BATCH * STEP);
		for (; at < min_u64(whole, stop); at += STEP)
			passed[count++] = step(table, shift, bytes.data + at, pass);
		for (; at < stop; at += STEP)
			passed[count++] = _bzhi_u32(step(table, shift, input->rest + (at - whole), pass),
						    (unsigned)(bytes.len - at));
		for (uint64_t steps = steps_that_passed(passed, count); steps; steps &= steps - 1) {
			size_t index = __builtin_ctzll(steps);
			for (uint32_t places = passed[index]; places; places &= places - 1) {
				size_t position = from + index * STEP + __builtin_ctz(places);
				if (pass == PASS_MASKS)
					masks_confirm(mspm, bytes, position, hits);
				else
					tier_confirm(mspm, tier, bytes, position, hits);
			}
		}
	}
}

VECTOR void scan_avx2(const struct mspm *mspm, struct span bytes, struct hits *hits)
{
	uint8_t padded[TAIL + STEP + OVERREAD];
	size_t copied = min_u64(bytes.len, TAIL),
	       whole = bytes.len < OVERREAD ? 0 : (bytes.len - OVERREAD) / STEP * STEP;
	memset(padded + TAIL, 0, STEP + OVERREAD);
	if (copied == TAIL)
		memcpy(padded, bytes.data + bytes.len - TAIL, TAIL);
	else
		memcpy(padded + TAIL - copied, bytes.data, copied);
	struct input input = { bytes, whole, padded + TAIL - (bytes.len - whole) };

	if (mspm->masks)
		run_pass(mspm, NULL, &input, hits, PASS_MASKS);
	for (const struct tier *tier = mspm->tiers; tier < mspm->tiers + mspm->tier_count; tier++) {
		if (tier->stride == 4)
			run_pass(mspm, tier, &input, hits, PASS_STRIDE_4);
		else if (tier->stride == 2)
			run_pass(mspm, tier, &input, hits, PASS_STRIDE_2);
		else
			run_pass(mspm, tier, &input, hits, PASS_STRIDE_1);
	}
}
