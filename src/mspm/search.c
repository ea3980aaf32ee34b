/* One literal: compare three of its bytes at 32 places at once, then the rest where they agree. */
#include "weir/search.h"

#include <immintrin.h>

static inline bool occurs_at(const uint8_t *at, struct span needle, bool nocase)
{
	struct span here = { at, needle.len };
	return nocase ? span_equal_nocase(here, needle) : span_equal(here, needle);
}

const uint8_t *search_literal_portable(struct span haystack, struct span needle, bool nocase)
{
	uint8_t first = needle.data[0] | 0x20;
	for (size_t at = 0; at + needle.len <= haystack.len; at++)
		if ((haystack.data[at] | 0x20) == first && occurs_at(haystack.data + at, needle, nocase))
			return haystack.data + at;
	return NULL;
}

__attribute__((target("avx2"))) static inline __m256i agrees(const uint8_t *at, __m256i wanted, __m256i fold)
{
	return _mm256_cmpeq_epi8(_mm256_or_si256(_mm256_loadu_si256((const __m256i *)at), fold), wanted);
}

__attribute__((target("avx2"))) static const uint8_t *search_avx2(struct span haystack, struct span needle,
								  bool nocase)
{
	size_t middle = needle.len / 2, end = needle.len - 1, last = haystack.len - end - 32;
	__m256i fold = _mm256_set1_epi8(nocase ? 0x20 : 0);
	__m256i first_byte = _mm256_or_si256(_mm256_set1_epi8((char)needle.data[0]), fold);
	__m256i middle_byte = _mm256_or_si256(_mm256_set1_epi8((char)needle.data[middle]), fold);
	__m256i last_byte = _mm256_or_si256(_mm256_set1_epi8((char)needle.data[end]), fold);
#define ALL_AGREE(at)                                                                                        \
	(agrees(at, first_byte, fold) & agrees((at) + middle, middle_byte, fold) &                           \
	 agrees((at) + end, last_byte, fold))
	for (size_t next = 0; next < last + 32; next += 32) {
		/* Most stretches have no place where all three agree. */
		for (; next + 32 <= last; next += 64) {
			__m256i either =
				ALL_AGREE(haystack.data + next) | ALL_AGREE(haystack.data + next + 32);
			if (_mm256_movemask_epi8(either))
				break;
		}
		const uint8_t *at = haystack.data + min_u64(next, last);
		for (uint32_t places = (uint32_t)_mm256_movemask_epi8(ALL_AGREE(at)); places;
		     places &= places - 1)
			if (occurs_at(at + __builtin_ctz(places), needle, nocase))
				return at + __builtin_ctz(places);
	}
	return NULL;
}

const uint8_t *search_literal(struct span haystack, struct span needle, bool nocase)
{
	if (haystack.len >= needle.len + 31 && __builtin_cpu_supports("avx2"))
		return search_avx2(haystack, needle, nocase);
	return search_literal_portable(haystack, needle, nocase);
}
