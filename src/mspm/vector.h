/* AVX2 loads that stay within their buffer, and other small tools of the vector kernels. */
#pragma once

#include <immintrin.h>

#include "weir/bytes.h"

#define VECTOR __attribute__((target("avx2,bmi,bmi2")))
#define INLINE static ALWAYS_INLINE VECTOR

enum { STEP = 32, HALF = STEP / 2, STEP_PROBES = STEP / sizeof(uint32_t), NIBBLES = 0x0f0f0f0f };

INLINE __m256i load(const void *at)
{
	return _mm256_loadu_si256(at);
}

INLINE void store(void *at, __m256i value)
{
	_mm256_store_si256(at, value);
}

INLINE __m128i load_half(const void *at)
{
	return _mm_loadu_si128(at);
}

INLINE __m256i splat(uint32_t value)
{
	return _mm256_set1_epi32((int)value);
}

/* A constant, in one load. gcc would take three instructions to build it, and do so at each use. */
#define splat_stored(value)                                                                                  \
	({                                                                                                   \
		static const uint32_t stored = value;                                                        \
		const uint32_t *at = &stored;                                                                \
		__asm__("" : "+r"(at));                                                                      \
		splat(*at);                                                                                  \
	})

INLINE __m256i look_up(const uint8_t table[HALF], __m256i nibbles)
{
	return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_half(table)), nibbles);
}

/* Twice `bits`, and one more unless `value` is 0. Compilers take four instructions for it. */
INLINE uint64_t shift_in_nonzero(uint64_t bits, uint32_t value)
{
	__asm__("negl %1; adcq %0, %0" : "+r"(bits), "+r"(value) : : "cc");
	return bits;
}

/* The bytes from `by` on, and then those before it. If `by` is negative, zeros and then the first bytes. */
INLINE __m128i slide(__m128i bytes, ptrdiff_t by)
{
	__m128i places = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
	return _mm_shuffle_epi8(bytes, _mm_add_epi8(places, _mm_set1_epi8((char)by)));
}

/* The 16 bytes from `at` of a buffer that has at least 16. Those past its end are arbitrary. */
INLINE __m128i load_within(struct span bytes, size_t at)
{
	size_t from = min_u64(at, bytes.len - HALF);
	return slide(load_half(bytes.data + from), (ptrdiff_t)(at - from));
}

/* From 1 to 15 bytes, padded with zeros. */
INLINE __m128i load_few(struct span bytes)
{
	size_t len = bytes.len;
	if (len > 8)
		return _mm_set_epi64x((long long)(load_le64(bytes.data + len - 8) >> 8 * (HALF - len)),
				      (long long)load_le64(bytes.data));
	if (len >= 4)
		return _mm_cvtsi64_si128(
			(long long)(load_le32(bytes.data) | (uint64_t)load_le32(bytes.data + len - 4)
								    << 8 * (len - 4)));
	return _mm_cvtsi32_si128(bytes.data[0] | bytes.data[len / 2] << 8 * (len / 2) |
				 bytes.data[len - 1] << 8 * (len - 1));
}

/* Padding that few patterns have, unlike zeros. */
INLINE __m256i filler(void)
{
	return splat(0xa5b6c7d8);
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
	__m128i padding = _mm256_castsi256_si128(filler());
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
