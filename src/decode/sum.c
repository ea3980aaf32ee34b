#include "decode/sum.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

/* A 32-bit lane holds the sum of 65,537 words, so pieces up to this long cannot overflow one. */
enum { VECTOR = sizeof(__m256i), MAX_VECTOR_BYTES = 1 << 20 };

/*
 * Each lane adds whole 32-bit values, letting them wrap, and their upper words apart. The sum of the lower
 * words is the difference, so a vector costs a shift and two additions.
 */
struct lanes {
	__m256i whole, upper;
};

AVX2 static inline __m256i load_vector(const uint8_t *at)
{
	return _mm256_loadu_si256((const __m256i *)at);
}

AVX2 static inline void lanes_add(struct lanes *lanes, __m256i words)
{
	lanes->whole = _mm256_add_epi32(lanes->whole, words);
	lanes->upper = _mm256_add_epi32(lanes->upper, _mm256_srli_epi32(words, 16));
}

AVX2 static inline uint64_t lanes_total(const struct lanes *lanes)
{
	__m256i lower = _mm256_sub_epi32(lanes->whole, _mm256_slli_epi32(lanes->upper, 16));
	__m256i both = _mm256_add_epi32(lanes->upper, lower);
	__m256i wide = _mm256_add_epi64(_mm256_cvtepu32_epi64(_mm256_castsi256_si128(both)),
					_mm256_cvtepu32_epi64(_mm256_extracti128_si256(both, 1)));
	return wide[0] + wide[1] + wide[2] + wide[3];
}

/* The `count` words before `end`, as the last whole vector with its earlier words masked out. */
AVX2 static inline __m256i load_last_words(const uint8_t *end, short count)
{
	__m256i words_after = _mm256_set_epi16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
	return _mm256_and_si256(load_vector(end - VECTOR),
				_mm256_cmpgt_epi16(_mm256_set1_epi16(count), words_after));
}

AVX2 static uint64_t sum_bytes_avx2(const uint8_t *data, size_t len)
{
	struct lanes lanes = { _mm256_setzero_si256(), _mm256_setzero_si256() };
#pragma GCC unroll 4
	for (size_t i = 0; i < len / VECTOR; i++)
		lanes_add(&lanes, load_vector(data + i * VECTOR));
	lanes_add(&lanes, load_last_words(data + len - len % 2, len % VECTOR / 2));
	return lanes_total(&lanes) + data[len - 1] * (len % 2);
}
#endif

uint64_t sum_bytes(const uint8_t *data, size_t len)
{
#ifdef __x86_64__
	if (len >= VECTOR && len <= MAX_VECTOR_BYTES && __builtin_cpu_supports("avx2"))
		return sum_bytes_avx2(data, len);
#endif
	return sum_bytes_plain(data, len);
}
