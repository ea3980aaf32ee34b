/* The small tools of the AVX-512 kernels. Masked loads spare them every branch on where the input ends. */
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

/* Of a step's lanes. Like the instruction, it heeds only the low eight bits of `count`. */
WIDE_INLINE uint64_t first_lanes(size_t count)
{
	return _bzhi_u64(UINT64_MAX, count);
}

/* The address may lie outside the bytes, so long as the chosen lanes do not. */
WIDE_INLINE __m512i wide_load_into(__m512i others, uint64_t lanes, const uint8_t *bytes, ptrdiff_t at)
{
	return _mm512_mask_loadu_epi8(others, lanes,
				      (const void *)((uintptr_t)bytes + at)); // NOLINT(*-int-to-ptr)
}

/* The first step: all of `before`, and then the start of `bytes`. */
WIDE_INLINE __m512i wide_load_first(struct span before, struct span bytes)
{
	const uint64_t old = first_lanes(before.len);
	/* An unmapped address is slow even with no lane chosen. */
	const uint8_t *earlier = before.len ? before.data : bytes.data;
	return wide_load_into(wide_load_into(wide_splat(FILLER), old, earlier, 0),
			      first_lanes(min_u64(before.len + bytes.len, WIDE_STEP)) & ~old, bytes.data,
			      -(ptrdiff_t)before.len);
}

/* A later step, which may reach past the end or lie wholly beyond it. */
WIDE_INLINE __m512i wide_load_later(struct span bytes, size_t at)
{
	return wide_load_into(wide_splat(FILLER),
			      first_lanes(min_u64(max_u64(bytes.len, at) - at, WIDE_STEP)), bytes.data,
			      (ptrdiff_t)at);
}
