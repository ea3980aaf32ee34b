#include "decode/sum.h"

uint64_t sum_bytes_plain(const uint8_t *data, size_t len)
{
	uint64_t sum = 0;
	for (; len >= 8; data += 8, len -= 8)
		sum += (uint64_t)load_le32(data) + load_le32(data + 4);
	for (; len >= 2; data += 2, len -= 2)
		sum += load_le16(data);
	return len ? sum + data[0] : sum;
}

#ifdef __x86_64__
#include <immintrin.h>

/* A 32-bit lane holds the sum of 65,537 words, so pieces up to this long cannot overflow one. */
enum { STEP = 2 * sizeof(__m256i), VECTOR_BYTES_MOST = 1 << 20 };

/*
 * Each lane adds whole 32-bit values, letting them wrap, and their upper words apart. The sum of the lower
 * words is the difference, so a vector costs a shift and two additions.
 */
__attribute__((target("avx2"))) static uint64_t sum_bytes_avx2(const uint8_t *data, size_t len)
{
	__m256i whole = _mm256_setzero_si256();
	__m256i upper = whole;
	for (; len >= STEP; data += STEP, len -= STEP) {
		__m256i a = _mm256_loadu_si256((const __m256i *)data);
		__m256i b = _mm256_loadu_si256((const __m256i *)data + 1);
		whole = _mm256_add_epi32(whole, _mm256_add_epi32(a, b));
		upper = _mm256_add_epi32(
			upper, _mm256_add_epi32(_mm256_srli_epi32(a, 16), _mm256_srli_epi32(b, 16)));
	}
	__m256i lanes = _mm256_add_epi32(upper, _mm256_sub_epi32(whole, _mm256_slli_epi32(upper, 16)));
	__m256i wide = _mm256_add_epi64(_mm256_cvtepu32_epi64(_mm256_castsi256_si128(lanes)),
					_mm256_cvtepu32_epi64(_mm256_extracti128_si256(lanes, 1)));
	uint64_t sum = wide[0] + wide[1] + wide[2] + wide[3];
	return sum + sum_bytes_plain(data, len);
}
#endif

uint64_t sum_bytes(const uint8_t *data, size_t len)
{
#ifdef __x86_64__
	if (len >= STEP && len <= VECTOR_BYTES_MOST && __builtin_cpu_supports("avx2"))
		return sum_bytes_avx2(data, len);
#endif
	return sum_bytes_plain(data, len);
}
