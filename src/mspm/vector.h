/* AVX2 loads that stay within their buffer, and other small tools of the vector kernels. */
#pragma once

#include <immintrin.h>

#include "mspm/halves.h"

#define VECTOR __attribute__((target("avx2,bmi,bmi2")))
#define INLINE static ALWAYS_INLINE VECTOR

enum { STEP = 2 * HALF, STEP_PROBES = STEP / sizeof(uint32_t), NIBBLES = 0x0f0f0f0f };

/* Padding that few patterns have, unlike zeros. */
#define FILLER 0xa5b6c7d8U

static inline bool has_vectors(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}

INLINE __m256i load(const void *at)
{
	return _mm256_loadu_si256(at);
}

/* gcc would otherwise load it again for each use. */
INLINE __m256i load_once(const void *at)
{
	return _mm256_lddqu_si256(at);
}

INLINE void store(void *at, __m256i value)
{
	_mm256_store_si256(at, value);
}

INLINE __m256i splat(uint32_t value)
{
	return _mm256_set1_epi32((int)value);
}

INLINE __m256i load_twice(const uint8_t half[HALF])
{
	return _mm256_broadcastsi128_si256(load_half(half));
}

/* Measured no slower than a gather instruction, which many processors run far more slowly. */
INLINE __m128i fetch_two(const uint64_t *words, const uint32_t *indexes)
{
	__m128 first = _mm_castsi128_ps(_mm_loadl_epi64((const __m128i *)&words[indexes[0]]));
	return _mm_castps_si128(_mm_loadh_pi(first, (const __m64 *)&words[indexes[2]]));
}

/* Every second probe of a step; their bytes lie side by side. */
INLINE __m256i fetch_four(const uint64_t *words, const uint32_t *indexes)
{
	return _mm256_set_m128i(fetch_two(words, indexes + 4), fetch_two(words, indexes));
}

/* Twice `bits`, and one more unless `value` is 0. Compilers take four instructions for it. */
INLINE uint64_t shift_in_nonzero(uint64_t bits, uint32_t value)
{
	__asm__("negl %1; adcq %0, %0" : "+r"(bits), "+r"(value) : : "cc");
	return bits;
}

/* From 1 to 16 bytes, padded in front. */
INLINE __m128i load_before(struct span before)
{
	return LIKELY(before.len == HALF) ? load_half(before.data)
					  : slide(load_few(before), (ptrdiff_t)before.len - HALF);
}

/* The first step: the start of `bytes`, after `before` if there is any. */
INLINE __m256i load_first(struct span before, struct span bytes)
{
	if (LIKELY(bytes.len >= HALF))
		return before.len ? _mm256_set_m128i(load_half(bytes.data), load_before(before))
				  : _mm256_set_m128i(load_within(bytes, HALF), load_half(bytes.data));
	__m128i padding = _mm256_castsi256_si128(splat(FILLER));
	__m128i few = load_few(bytes) | slide(padding, -(ptrdiff_t)bytes.len);
	return before.len ? _mm256_set_m128i(few, load_before(before)) : _mm256_set_m128i(padding, few);
}

/* A later step, which reaches past the end. */
INLINE __m256i load_last(struct span bytes, size_t at)
{
	return _mm256_set_m128i(load_within(bytes, at + HALF), load_within(bytes, at));
}

/* Whatever a step finds deep in a run of one byte, such as padding, is found at both ends of the run too. */
INLINE bool is_deep_in_run(struct span bytes, ptrdiff_t at)
{
	if (at < STEP || (size_t)at + 2 * (size_t)STEP > bytes.len)
		return false;
	__m256i byte = _mm256_set1_epi8((char)bytes.data[at]);
	__m256i others = (load(bytes.data + at - STEP) ^ byte) | (load(bytes.data + at) ^ byte) |
			 (load(bytes.data + at + STEP) ^ byte);
	return _mm256_testz_si256(others, others);
}
