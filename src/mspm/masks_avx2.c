/* The masks' AVX2 kernel. Each step tests the 32 places that end in it, so it never looks ahead. */
#include "mspm/tables.h"
#include "mspm/vector.h"

/* What the places before a step allowed, up to each byte of the masks. */
struct carried {
	__m256i buckets[MASK_BYTES - 1];
};

/* For each byte, the buckets that allow it as the last of their four. */
INLINE __m256i test_step(const struct masks *masks, struct carried *carried, __m256i bytes)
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
		buckets &= look_up(masks->by_low_nibble[place], low) &
			   look_up(masks->by_high_nibble[place], high);
	}
	return buckets;
}

static NEVER_INLINE VECTOR void confirm_step(const struct mspm *mspm, const struct input *input,
					     ptrdiff_t start, __m256i allowed, uint32_t places,
					     struct hits *hits)
{
	if (is_deep_in_run(input->bytes, start))
		return;
	_Alignas(STEP) uint8_t buckets[STEP];
	store(buckets, allowed);
	masks_confirm_places(mspm, buckets, places, input, start, hits);
}

VECTOR void scan_masks_avx2(const struct mspm *mspm, struct span before, struct span bytes, struct hits *hits)
{
	const struct masks *masks = mspm->masks;
	const size_t end = masks_end(mspm, bytes);
	struct carried carried = { 0 };
	size_t next = before.len ? HALF : STEP;
	for (__m256i now = load_first(before, bytes);; next += STEP) {
		__m256i allowed = test_step(masks, &carried, now);
		uint32_t places = ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(allowed, splat(0)));
		if (UNLIKELY(places))
			confirm_step(mspm, &(struct input){ before, bytes }, (ptrdiff_t)next - STEP, allowed,
				     places, hits);
		if (next >= end)
			return;
		now = LIKELY(next + STEP <= bytes.len) ? load(bytes.data + next)
		      : next < bytes.len	       ? load_last(bytes, next)
						       : splat(FILLER);
	}
}
