/* The masks' AVX-512 kernel. Each step tests the 64 places that end in it, so it never looks ahead. */
#include "mspm/tables.h"
#include "mspm/wide.h"

/* For each byte, the buckets that allow it as the last of their four. `carried` is the step before's. */
WIDE_INLINE __m512i test_step(const struct masks *masks, __m512i carried[MASK_BYTES - 1], __m512i bytes)
{
	const __m512i high = _mm512_srli_epi16(bytes, 4);
	__m512i buckets = wide_splat(UINT32_MAX);
#pragma GCC unroll 4
	for (unsigned place = 0; place < MASK_BYTES; place++) {
		if (place) {
			__m512i earlier = _mm512_alignr_epi64(buckets, carried[place - 1], 7);
			carried[place - 1] = buckets;
			buckets = _mm512_shldi_epi64(buckets, earlier, 8);
		}
		buckets &= _mm512_permutexvar_epi8(bytes, wide_of_half(masks->by_low_nibble[place])) &
			   _mm512_permutexvar_epi8(high, wide_of_half(masks->by_high_nibble[place]));
	}
	return buckets;
}

static NEVER_INLINE WIDE void confirm_step(const struct mspm *mspm, const struct input *input,
					   ptrdiff_t start, __m512i allowed, struct hits *hits)
{
	_Alignas(WIDE_STEP) uint8_t buckets[WIDE_STEP];
	const uint64_t places = _mm512_test_epi8_mask(allowed, allowed);
	_mm512_store_si512(buckets, allowed);
	for (ptrdiff_t half = 0; half < WIDE_STEP; half += STEP)
		if ((uint32_t)(places >> half) && !is_deep_in_run(input->bytes, start + half))
			masks_confirm_places(mspm, buckets + half, (uint32_t)(places >> half), input,
					     start + half, hits);
}

WIDE void scan_masks_avx512(const struct mspm *mspm, struct span before, struct span bytes, struct hits *hits)
{
	const size_t end = masks_end(mspm, bytes);
	__m512i carried[MASK_BYTES - 1] = { 0 };
	size_t next = WIDE_STEP - lead_of(before);
	for (__m512i now = wide_load_first(before, bytes);; next += WIDE_STEP) {
		const __m512i allowed = test_step(mspm->masks, carried, now);
		if (UNLIKELY(_mm512_test_epi64_mask(allowed, allowed)))
			confirm_step(mspm, &(struct input){ before, bytes }, (ptrdiff_t)next - WIDE_STEP,
				     allowed, hits);
		if (next >= end)
			return;
		now = next + WIDE_STEP <= bytes.len ? _mm512_loadu_si512(bytes.data + next)
						    : wide_load_later(bytes, next);
	}
}
