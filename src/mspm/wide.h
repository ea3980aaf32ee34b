/* The small tools of the AVX-512 kernels. */
#pragma once

#include "mspm/vector.h"

#define WIDE __attribute__((target("avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2,bmi,bmi2")))
#define WIDE_INLINE static ALWAYS_INLINE WIDE

enum { WIDE_STEP = 2 * STEP };

/* Processors older than VBMI2 lower their clock for 512-bit instructions, by more than these gain. */
static inline bool has_wide_vectors(void)
{
	return __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vbmi") &&
	       __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") && has_vectors();
}

WIDE_INLINE __m512i wide_splat(uint32_t value)
{
	return _mm512_set1_epi32((int)value);
}

WIDE_INLINE __m512i wide_of_half(const uint8_t half[HALF])
{
	return _mm512_broadcast_i32x4(load_half(half));
}

/*
 * From 1 to 64 bytes from `start`, in the lanes from `first` on. The load ends with them, since lanes that
 * are masked out are fetched all the same, and what lies before a buffer is more often in the cache.
 */
WIDE_INLINE __m512i wide_load_into(__m512i others, size_t first, const uint8_t *start, size_t len)
{
	const size_t unused = WIDE_STEP - len;
	const uint64_t lanes = UINT64_MAX << unused;
	const __m512i loaded = _mm512_maskz_loadu_epi8(
		lanes, (const void *)((uintptr_t)start - unused)); // NOLINT(*-int-to-ptr)
	const __m512i places = _mm512_set_epi64(0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928,
						0x2726252423222120, 0x1f1e1d1c1b1a1918, 0x1716151413121110,
						0x0f0e0d0c0b0a0908, 0x0706050403020100);
	return _mm512_mask_permutexvar_epi8(others, lanes >> (unused - first),
					    _mm512_add_epi8(places, _mm512_set1_epi8((char)(unused - first))),
					    loaded);
}

/* The lanes of the first step that are given to what came before. */
static inline size_t lead_of(struct span before)
{
	return before.len ? HALF : 0;
}

WIDE_INLINE __m512i wide_load_first(struct span before, struct span bytes)
{
	const __m512i padding = wide_splat(FILLER);
	if (!before.len)
		return wide_load_into(padding, 0, bytes.data, min_u64(bytes.len, WIDE_STEP));
	return wide_load_into(_mm512_inserti32x4(padding, load_before(before), 0), HALF, bytes.data,
			      min_u64(bytes.len, WIDE_STEP - HALF));
}

/* A later step, which may reach past the end or lie wholly beyond it. */
WIDE_INLINE __m512i wide_load_later(struct span bytes, size_t at)
{
	if (UNLIKELY(at >= bytes.len))
		return wide_splat(FILLER);
	return wide_load_into(wide_splat(FILLER), 0, bytes.data + at, min_u64(bytes.len - at, WIDE_STEP));
}
