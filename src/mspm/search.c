/* One literal: compare three of its bytes at 32 places at once, then the rest where they agree. */
#include "mspm/search.h"

#include "mspm/vector.h"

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

/* The first, middle and last byte of the needle, each with the bits that it ignores set. */
struct sample {
	size_t middle, end;
	__m256i bytes[3], fold;
};

INLINE __m256i agrees(const struct sample *sample, const uint8_t *at)
{
	return _mm256_cmpeq_epi8(load(at) | sample->fold, sample->bytes[0]) &
	       _mm256_cmpeq_epi8(load(at + sample->middle) | sample->fold, sample->bytes[1]) &
	       _mm256_cmpeq_epi8(load(at + sample->end) | sample->fold, sample->bytes[2]);
}

INLINE const uint8_t *search_step(const struct sample *sample, const uint8_t *at, struct span needle,
				  bool nocase)
{
	for (uint32_t places = (uint32_t)_mm256_movemask_epi8(agrees(sample, at)); places;
	     places &= places - 1)
		if (occurs_at(at + __builtin_ctz(places), needle, nocase))
			return at + __builtin_ctz(places);
	return NULL;
}

INLINE const uint8_t *search_steps(struct span haystack, struct span needle, bool nocase)
{
	enum { BLOCK = 4 * STEP };
	const size_t middle = needle.len / 2, end = needle.len - 1;
	const __m256i fold = _mm256_set1_epi8(nocase ? 0x20 : 0);
	const struct sample sample = { middle,
				       end,
				       { _mm256_set1_epi8((char)needle.data[0]) | fold,
					 _mm256_set1_epi8((char)needle.data[middle]) | fold,
					 _mm256_set1_epi8((char)needle.data[end]) | fold },
				       fold };
	const uint8_t *at = haystack.data, *last = haystack.data + haystack.len - end - STEP;
	for (;;) {
		/* Most blocks have no place where all three agree. */
		for (; last - at >= BLOCK; at += BLOCK)
			if (_mm256_movemask_epi8(agrees(&sample, at) | agrees(&sample, at + STEP) |
						 agrees(&sample, at + BLOCK / 2) |
						 agrees(&sample, at + BLOCK - STEP)))
				break;
		for (unsigned step = 0; step < BLOCK / STEP; step++, at += STEP) {
			const uint8_t *found = search_step(&sample, at < last ? at : last, needle, nocase);
			if (found || at >= last)
				return found;
		}
	}
}

static VECTOR const uint8_t *search_avx2(struct span haystack, struct span needle, bool nocase)
{
	return nocase ? search_steps(haystack, needle, true) : search_steps(haystack, needle, false);
}

const uint8_t *search_literal(struct span haystack, struct span needle, bool nocase)
{
	if (haystack.len >= needle.len - 1 + STEP && has_vectors())
		return search_avx2(haystack, needle, nocase);
	return search_literal_portable(haystack, needle, nocase);
}
