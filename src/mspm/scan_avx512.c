/*
 * The tables' AVX-512 kernel, 64 bytes a step. Its probes lie a little behind the step, so that each needs
 * only that step and the one before:
 *
 *     the step's bytes                0 1 2 3 4 5 ...
 *     first table             . . g g g g . .          and so on, every fourth byte
 *     second table        . . g g g g . .
 */
#include <assert.h>

#include "mspm/tables.h"
#include "mspm/wide.h"

enum { PROBES = WIDE_STEP / GRAM, BEHIND = GRAM / MAX_TABLES };
enum { MAX_STEPS = (MAX_PATTERN + STRETCH + BEHIND + WIDE_STEP - 1) / WIDE_STEP };

static_assert(MAX_STEPS <= 32, "each step has a bit");

/* `earlier` and `bytes` as one, from four bytes back, and then the same from two. */
WIDE_INLINE __m512i four_back(__m512i earlier, __m512i bytes)
{
	return _mm512_alignr_epi32(bytes, earlier, PROBES - 1);
}

WIDE_INLINE __m512i two_back(__m512i earlier, __m512i bytes)
{
	return _mm512_shrdi_epi32(four_back(earlier, bytes), bytes, 8 * BEHIND);
}

WIDE_INLINE __m512i fetch_eight(const uint64_t *words, const uint32_t *indexes)
{
	return _mm512_inserti64x4(_mm512_castsi256_si512(fetch_four(words, indexes)),
				  fetch_four(words, indexes + STEP_PROBES), 1);
}

/* The probes that pass: the even ones, and then the odd. `classes` are of the odd ones' bytes. */
WIDE_INLINE __mmask16 test_table(const struct table *table, const uint32_t *indexes, __m512i earlier_classes,
				 __m512i classes)
{
	return _mm512_kunpackb(_mm512_testn_epi64_mask(fetch_eight(table->words, indexes + 1), classes),
			       _mm512_testn_epi64_mask(fetch_eight(table->words, indexes),
						       four_back(earlier_classes, classes)));
}

/* The grams that have their print in a sketch, in their own order. */
WIDE_INLINE __mmask16 test_sketches(const struct sketch *sketches, unsigned count, __m512i grams)
{
	static const uint8_t as_prints[HALF] = { 1, 0, 1, 0, 5, 4, 5, 4, 9, 8, 9, 8, 13, 12, 13, 12 };
	__m512i nearest = wide_splat(UINT32_MAX);
#pragma GCC unroll 4
	for (const struct sketch *sketch = sketches; sketch < sketches + count; sketch++) {
		__m512i prints = _mm512_shuffle_epi8(_mm512_madd_epi16(grams & wide_splat(sketch->masks[0]),
								       wide_splat(sketch->factors[0])),
						     wide_of_half(as_prints));
		__m512i apart =
			_mm512_permutexvar_epi32(prints, _mm512_broadcast_i64x4(load(sketch->prints))) ^
			prints;
		nearest = sketch == sketches ? apart : _mm512_min_epu16(nearest, apart);
	}
	nearest = _mm512_min_epu16(nearest, _mm512_rol_epi32(nearest, 16));
	return _mm512_testn_epi32_mask(nearest, nearest);
}

/* A stretch of input, from the start of the bytes before it. */
struct prepared {
	_Alignas(WIDE_STEP) uint8_t bytes[(1 + MAX_STEPS) * WIDE_STEP]; /* the first step is a margin */
	uint32_t indexes[MAX_TABLES][MAX_STEPS * PROBES];
	uint32_t passed[MAX_STEPS];
	size_t steps;
};

/* A byte of every class passes only where a pattern does not reach. */
WIDE_INLINE __m512i margin(void)
{
	return wide_splat(UINT32_MAX);
}

WIDE_INLINE __m512i word_indexes(unsigned shift, __m512i grams)
{
	return _mm512_srlv_epi32(_mm512_mullo_epi32(grams & wide_splat(GRAM_MASK), wide_splat(HASH_WORD)),
				 wide_splat(shift));
}

/* Returns `bytes`, which are the next step's `earlier`. */
WIDE_INLINE __m512i prepare_step(const struct mspm *mspm, struct shape shape, __m512i earlier, __m512i bytes,
				 struct prepared *prepared, size_t step)
{
	_mm512_store_si512(&prepared->bytes[(1 + step) * WIDE_STEP], bytes);
	_mm512_store_si512(&prepared->indexes[0][step * PROBES],
			   word_indexes(mspm->tables[0].shift, two_back(earlier, bytes)));
	if (shape.tables > 1)
		_mm512_store_si512(&prepared->indexes[1][step * PROBES],
				   word_indexes(mspm->tables[1].shift, four_back(earlier, bytes)));
	return bytes;
}

/* What a step leaves for the next. */
struct carried {
	__m512i bytes, classes, second_classes;
};

/* The first table's probes in the low half, and the second's or its sketches' in the high. */
WIDE_INLINE uint32_t test_step(const struct mspm *mspm, struct shape shape, struct carried *carried,
			       const struct prepared *prepared, size_t step)
{
	const struct carried earlier = *carried;
	const __m512i bytes = carried->bytes = _mm512_load_si512(&prepared->bytes[(1 + step) * WIDE_STEP]);
	carried->classes =
		_mm512_permutexvar_epi8(bytes ^ _mm512_srli_epi16(bytes, 4), wide_of_half(class_bits));
	carried->second_classes = two_back(earlier.classes, carried->classes);
	const __mmask16 first = test_table(&mspm->tables[0], &prepared->indexes[0][step * PROBES],
					   earlier.classes, carried->classes);
	if (shape.tables > 1)
		return _mm512_kunpackw(test_table(&mspm->tables[1], &prepared->indexes[1][step * PROBES],
						  earlier.second_classes, carried->second_classes),
				       first);
	return shape.sketches ? _mm512_kunpackw(test_sketches(mspm->sketches, shape.sketches,
							      four_back(earlier.bytes, bytes)),
						first)
			      : first;
}

/* Where each of those probes' grams starts, from its step's start: with a second table, and with sketches. */
#define EVERY_EIGHTH(at) (at), (at) + 8, (at) + 16, (at) + 24, (at) + 32, (at) + 40, (at) + 48, (at) + 56
#define EVERY_FOURTH(at) (at), (at) + 4, (at) + 8, (at) + 12, (at) + 16, (at) + 20, (at) + 24, (at) + 28
static const int8_t gram_places[2][MAX_TABLES * PROBES] = {
	{ EVERY_EIGHTH(-2), EVERY_EIGHTH(2), EVERY_EIGHTH(-4), EVERY_EIGHTH(0) },
	{ EVERY_EIGHTH(-2), EVERY_EIGHTH(2), EVERY_FOURTH(-4), EVERY_FOURTH(28) },
};
/* Those that lie in the first half of the step. */
static const uint32_t first_half[2] = { 0x0f0f0f0f, 0x00ff0f0f };

/* Runs of one byte make every probe pass alike. `start` is the step's place in the input. */
WIDE_INLINE uint32_t needless_probes(const struct mspm *mspm, const struct input *input, const uint8_t *step,
				     ptrdiff_t start)
{
	const uint32_t first = first_half[mspm->sketch_count > 0];
	const __m512i even = _mm512_loadu_si512(step - GRAM), odd = _mm512_load_si512(step);
	const uint32_t zeros =
		_mm512_kunpackb(_mm512_testn_epi64_mask(odd, odd), _mm512_testn_epi64_mask(even, even));
	return (is_deep_in_run(input->bytes, start) ? first : 0) |
	       (is_deep_in_run(input->bytes, start + STEP) ? ~first : 0) |
	       (mspm->tables[0].passes_zeros_in_vain ? zeros : 0);
}

/* In `busy` the last step has the lowest bit. */
static NEVER_INLINE WIDE void confirm_steps(const struct mspm *mspm, const struct prepared *prepared,
					    uint64_t busy, const struct input *input, struct hits *hits)
{
	const int8_t *places = gram_places[mspm->sketch_count > 0];
	struct suspect suspects[MAX_STEPS * MAX_TABLES * PROBES], *next = suspects;
	for (; busy; busy &= busy - 1) {
		const size_t step = prepared->steps - 1 - __builtin_ctzll(busy);
		const uint8_t *bytes = &prepared->bytes[(1 + step) * WIDE_STEP];
		const ptrdiff_t start = (ptrdiff_t)(step * WIDE_STEP - lead_of(input->before));
		uint32_t probes = prepared->passed[step];
		if (UNLIKELY(__builtin_popcount(probes) >= MANY_PROBES))
			probes &= ~needless_probes(mspm, input, bytes, start);
		for (; probes; probes &= probes - 1) {
			const unsigned number = __builtin_ctz(probes);
			next = suspects_add(next, &mspm->tables[number / PROBES],
					    load_le64(bytes + places[number] - MARGIN),
					    start + places[number], hits);
		}
	}
	if (next != suspects)
		suspects_confirm(mspm, suspects, (size_t)(next - suspects), input, hits);
}

/* Returns the number of steps. */
WIDE_INLINE size_t prepare(const struct mspm *mspm, struct shape shape, struct span before, struct span bytes,
			   struct prepared *prepared)
{
	/* A gram that matters has at least three bytes of its pattern, and the second table's lag furthest.
	 */
	const size_t end = bytes.len + (shape.tables > 1 || shape.sketches ? BEHIND : 0);
	size_t steps = 1, next = WIDE_STEP - lead_of(before);
	__m512i last = wide_load_first(before, bytes);
	_mm512_store_si512(prepared->bytes, margin());
	prepare_step(mspm, shape, margin(), last, prepared, 0);
	for (; next + WIDE_STEP <= bytes.len; next += WIDE_STEP)
		last = prepare_step(mspm, shape, last, _mm512_loadu_si512(bytes.data + next), prepared,
				    steps++);
	for (; next < end; next += WIDE_STEP)
		last = prepare_step(mspm, shape, last, wide_load_later(bytes, next), prepared, steps++);
	return steps;
}

/* As one loop it takes half as long again: too few fetches are then under way. */
WIDE_INLINE void scan(const struct mspm *mspm, struct shape shape, struct span before, struct span bytes,
		      struct hits *hits)
{
	struct prepared prepared;
	const size_t steps = prepare(mspm, shape, before, bytes, &prepared);
	struct carried carried = { margin(), margin(), margin() };
	uint64_t busy = 0;
	for (size_t step = 0; step < steps; step++) {
		prepared.passed[step] = test_step(mspm, shape, &carried, &prepared, step);
		busy = shift_in_nonzero(busy, prepared.passed[step]);
	}
	if (busy) {
		prepared.steps = steps;
		confirm_steps(mspm, &prepared, busy, &(struct input){ before, bytes }, hits);
	}
}

#define KERNEL(name, ...)                                                                                    \
	static WIDE void name(const struct mspm *mspm, struct span before, struct span bytes,                \
			      struct hits *hits)                                                             \
	{                                                                                                    \
		scan(mspm, (struct shape){ __VA_ARGS__ }, before, bytes, hits);                              \
	}

KERNEL(wide_table, 1, 0)
KERNEL(wide_table_and_1_sketch, 1, 1)
KERNEL(wide_table_and_2_sketches, 1, 2)
KERNEL(wide_table_and_3_sketches, 1, 3)
KERNEL(wide_table_and_4_sketches, 1, 4)
KERNEL(wide_tables, 2, 0)

const struct kernels avx512_kernels = {
	scan_masks_avx512,
	wide_table,
	{ wide_tables, wide_table_and_1_sketch, wide_table_and_2_sketches, wide_table_and_3_sketches,
	  wide_table_and_4_sketches },
};
