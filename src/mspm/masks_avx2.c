/* The masks' AVX2 kernel. Each step tests the 32 places that end in it, so it never looks ahead. */
#include "mspm/tables.h"
#include "mspm/vector.h"

/* What the places before a step allowed, up to each byte of the masks. */
struct carried {
	__m256i buckets[MASK_BYTES - 1];
};

struct tables {
	__m256i low[MASK_BYTES], high[MASK_BYTES];
};

INLINE struct tables tables_of(const struct masks *masks)
{
	struct tables tables;
#pragma GCC unroll 4
	for (unsigned place = 0; place < MASK_BYTES; place++) {
		tables.low[place] = load_twice(masks->by_low_nibble[place]);
		tables.high[place] = load_twice(masks->by_high_nibble[place]);
	}
	return tables;
}

/* For each byte, the buckets that allow it as the last of their four. */
INLINE __m256i test_step(const struct tables *tables, struct carried *carried, __m256i bytes)
{
	__m256i low = bytes & splat(NIBBLES), high = _mm256_srli_epi16(bytes, 4) & splat(NIBBLES);
	__m256i buckets = splat(UINT32_MAX);
#pragma GCC unroll 4
	for (unsigned place = 0; place < MASK_BYTES; place++) {
		if (place) {
			__m256i joint = _mm256_permute2x128_si256(carried->buckets[place - 1], buckets, 0x21);
			carried->buckets[place - 1] = buckets;
			buckets = _mm256_alignr_epi8(buckets, joint, HALF - 1);
		}
		buckets &= _mm256_shuffle_epi8(tables->low[place], low) &
			   _mm256_shuffle_epi8(tables->high[place], high);
	}
	return buckets;
}

static NEVER_INLINE VECTOR void confirm_step(const struct mspm *mspm, const struct input *input,
					     ptrdiff_t start, __m256i allowed, struct hits *hits)
{
	if (is_deep_in_run(input->bytes, start))
		return;
	_Alignas(STEP) uint8_t buckets[STEP];
	const uint32_t places = ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(allowed, splat(0)));
	store(buckets, allowed);
	masks_confirm_places(mspm, buckets, places, input, start, hits);
}

INLINE void scan_step(const struct mspm *mspm, const struct tables *tables, struct carried *carried,
		      const struct input *input, size_t end, __m256i bytes, struct hits *hits)
{
	__m256i allowed = test_step(tables, carried, bytes);
	if (UNLIKELY(!_mm256_testz_si256(allowed, allowed)))
		confirm_step(mspm, input, (ptrdiff_t)end - STEP, allowed, hits);
}

VECTOR void scan_masks_avx2(const struct mspm *mspm, struct span before, struct span bytes, struct hits *hits)
{
	const struct input input = { before, bytes };
	const struct tables tables = tables_of(mspm->masks);
	const size_t end = masks_end(mspm, bytes);
	struct carried carried = { 0 };
	size_t next = before.len ? HALF : STEP;
	scan_step(mspm, &tables, &carried, &input, next, load_first(before, bytes), hits);
	for (; next + STEP <= bytes.len; next += STEP)
		scan_step(mspm, &tables, &carried, &input, next + STEP, load_once(bytes.data + next), hits);
	for (; next < end; next += STEP)
		scan_step(mspm, &tables, &carried, &input, next + STEP,
			  next < bytes.len ? load_last(bytes, next) : splat(FILLER), hits);
}
