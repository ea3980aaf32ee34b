/* Loads of 16 bytes, half an AVX2 step, which every processor that runs DPDK has. */
#pragma once

#include <tmmintrin.h>

#include "base/bytes.h"

enum { HALF = 16 };

static ALWAYS_INLINE __m128i load_half(const void *at)
{
	return _mm_loadu_si128(at);
}

/*
 * The bytes from `by` on, and then those before it. If `by` is negative, zeros and then the first bytes. It
 * lies between -16 and 32.
 */
static ALWAYS_INLINE __m128i slide(__m128i bytes, ptrdiff_t by)
{
#define EACH_PLACE 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	static _Alignas(CACHE_LINE)
		const int8_t places[4 * HALF] = { [0 ... HALF - 1] = -1, EACH_PLACE, EACH_PLACE, EACH_PLACE };
#undef EACH_PLACE
	return _mm_shuffle_epi8(bytes, load_half(places + HALF + by));
}

/* The 16 bytes from `at` of a buffer that has at least 16. Those past its end are arbitrary. */
static ALWAYS_INLINE __m128i load_within(struct span bytes, size_t at)
{
	size_t from = min_u64(at, bytes.len - HALF);
	return slide(load_half(bytes.data + from), (ptrdiff_t)(at - from));
}

/* From 1 to 15 bytes, padded with zeros. */
static ALWAYS_INLINE __m128i load_few(struct span bytes)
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
