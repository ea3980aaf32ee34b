/*
 * The tables' AVX2 kernel. It classes and hashes a stretch of input 32 bytes a step, and then tests the
 * probes, a pair of steps at a time. Two short loops keep more fetches under way than one long one. No branch
 * in them depends on a result.
 */
#include <assert.h>

#include "mspm/tables.h"
#include "mspm/vector.h"

enum { PAIR = 2 * STEP, MAX_PAIRS = STRETCH / PAIR + 1, ROOM = MAX_PAIRS * PAIR };

static_assert(MAX_PAIRS <= 64, "each pair has a bit");

/* A stretch of input, from the start of the 16 bytes before it if there are any. */
struct prepared {
	/* Each has a step to spare on either side, since probes reach past the ends. */
	_Alignas(STEP) uint8_t bytes[STEP + ROOM + STEP], classes[STEP + ROOM + STEP];
	uint32_t words[MAX_TABLES][ROOM / GRAM];
};

struct hasher {
	__m256i mask, multiplier, nibbles, classes, shifts[MAX_TABLES];
};

/* Loads its constants. gcc would take three instructions to build each, and do so at each use. */
INLINE struct hasher hasher_for(const struct mspm *mspm)
{
	static const uint32_t constants[] = { GRAM_MASK, HASH_WORD, NIBBLES };
	const uint32_t *at = HELD(&constants[0]);
	return (struct hasher){ splat(at[0]),
				splat(at[1]),
				splat(at[2]),
				load_twice(HELD(&class_bits[0])),
				{ splat(mspm->tables[0].shift), splat(mspm->tables[1].shift) } };
}

INLINE __m256i word_indexes(const struct hasher *hasher, unsigned table, __m256i grams)
{
	return _mm256_srlv_epi32(_mm256_mullo_epi32(grams & hasher->mask, hasher->multiplier),
				 hasher->shifts[table]);
}

/* `earlier` is the same step from two bytes back. */
INLINE void prepare_step(const struct hasher *hasher, struct shape shape, __m256i bytes, __m256i earlier,
			 struct prepared *prepared, size_t at)
{
	store(&prepared->bytes[STEP + at], bytes);
	store(&prepared->classes[STEP + at],
	      _mm256_shuffle_epi8(hasher->classes, (bytes ^ _mm256_srli_epi16(bytes, 4)) & hasher->nibbles));
	store((uint8_t *)prepared->words[0] + at, word_indexes(hasher, 0, bytes));
	if (shape.tables > 1)
		store((uint8_t *)prepared->words[1] + at, word_indexes(hasher, 1, earlier));
}

INLINE void prepare_inner_step(const struct hasher *hasher, struct shape shape, const uint8_t *bytes,
			       struct prepared *prepared, size_t at)
{
	prepare_step(hasher, shape, load_once(bytes), load(bytes + table_phase(1)), prepared, at);
}

INLINE __m256i two_back(__m256i previous, __m256i bytes)
{
	return _mm256_alignr_epi8(bytes, _mm256_permute2x128_si256(previous, bytes, 0x21),
				  HALF - GRAM / MAX_TABLES);
}

/* A byte of every class passes only where a pattern does not reach. */
INLINE void prepare_margin(struct prepared *prepared, size_t at)
{
	memset(&prepared->bytes[at], UINT8_MAX, GRAM);
	memset(&prepared->classes[at], UINT8_MAX, GRAM);
}

/* Returns how many bytes there now are in `prepared`, with padding. */
INLINE size_t prepare(const struct mspm *mspm, struct shape shape, struct span before, struct span bytes,
		      struct prepared *prepared)
{
	const struct hasher hasher = hasher_for(mspm);
	const size_t lead = before.len ? HALF : 0, len = lead + bytes.len;
	size_t at = STEP;
	__m256i now = load_first(before, bytes);
	prepare_step(&hasher, shape, now, two_back(now, now), prepared, 0);
	for (; at + PAIR <= len; at += PAIR) {
		prepare_inner_step(&hasher, shape, bytes.data + (at - lead), prepared, at);
		prepare_inner_step(&hasher, shape, bytes.data + (at - lead) + STEP, prepared, at + STEP);
	}
	if (at + STEP <= len) {
		prepare_inner_step(&hasher, shape, bytes.data + (at - lead), prepared, at);
		at += STEP;
	}
	/* A gram that matters has at least three bytes of its pattern, so the second table's are in by now.
	 */
	if (at < len) {
		now = load_last(bytes, at - lead);
		prepare_step(&hasher, shape, now, two_back(load_twice(bytes.data + at - lead - HALF), now),
			     prepared, at);
		at += STEP;
	}
	prepare_margin(prepared, STEP - GRAM);
	prepare_margin(prepared, STEP + at);
	return at;
}

/* Zero in each 32-bit lane whose probe passes. Each half has its probes in the order 0, 2, 1, 3. */
INLINE __m256i test_table(const struct mspm *mspm, unsigned table, const struct prepared *prepared, size_t at)
{
	const uint64_t *forbidden = mspm->tables[table].words;
	const uint32_t *indexes = (const uint32_t *)((const uint8_t *)prepared->words[table] + at);
	const uint8_t *classes = &prepared->classes[STEP + at] + table_phase(table);
	return _mm256_packs_epi32(fetch_four(forbidden, indexes) & load(classes - MARGIN),
				  fetch_four(forbidden, indexes + 1) & load(classes + GRAM - MARGIN));
}

/* Not zero in each 32-bit lane whose gram has its print in a sketch, in test_table()'s order. */
INLINE __m256i test_sketches(const struct sketch *sketches, unsigned count, __m256i grams)
{
	const __m256i as_prints = _mm256_setr_epi8(1, 0, 1, 0, 9, 8, 9, 8, 5, 4, 5, 4, 13, 12, 13, 12, //
						   1, 0, 1, 0, 9, 8, 9, 8, 5, 4, 5, 4, 13, 12, 13, 12);
	__m256i found = splat(0);
#pragma GCC unroll 4
	for (const struct sketch *sketch = sketches; sketch < sketches + count; sketch++) {
		__m256i prints = _mm256_shuffle_epi8(
			_mm256_madd_epi16(grams & load(sketch->masks), load(sketch->factors)), as_prints);
		found |=
			_mm256_cmpeq_epi16(_mm256_permutevar8x32_epi32(load(sketch->prints), prints), prints);
	}
	return found;
}

/* A step's results from the first table, and from the second or its sketches. */
struct tested {
	__m256i first, second;
};

INLINE struct tested test_step(const struct mspm *mspm, struct shape shape, const struct prepared *prepared,
			       size_t at)
{
	__m256i grams = load(&prepared->bytes[STEP + at] + table_phase(1));
	return (struct tested){ test_table(mspm, 0, prepared, at),
				shape.tables > 1 ? test_table(mspm, 1, prepared, at)
						 : test_sketches(mspm->sketches, shape.sketches, grams) };
}

/*
 * A pair's probes as bits. Each 16 are for one half of both steps: four of the earlier step and four of the
 * later for the first table, and then the same for the second.
 */
#define EARLIER_STEP 0x0f0f0f0fU
#define SECOND_TABLE 0xff00ff00U

INLINE uint32_t passed_probes(struct shape shape, struct tested earlier, struct tested later)
{
	__m256i all = _mm256_packs_epi16(_mm256_packs_epi32(earlier.first, later.first),
					 _mm256_packs_epi32(earlier.second, later.second));
	uint32_t zeros = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(all, splat(0)));
	return shape.tables > 1 ? zeros : zeros ^ SECOND_TABLE;
}

/* Where the gram of each of those probes starts, from the start of its pair. */
static const int8_t gram_places[2 * 2 * STEP_PROBES] = { 0,  8,	 4,  12, 32, 40, 36, 44, -2, 6,	 2,
							 10, 30, 38, 34, 42, 16, 24, 20, 28, 48, 56,
							 52, 60, 14, 22, 18, 26, 46, 54, 50, 58 };

/* What passed in each pair. */
struct passed {
	uint64_t busy_pairs;
	uint32_t probes[MAX_PAIRS];
};

INLINE void test_pairs(const struct mspm *mspm, struct shape shape, const struct prepared *prepared,
		       size_t len, struct passed *passed)
{
	uint64_t busy = 0;
	size_t pair = len / PAIR;
	if (len % PAIR) {
		struct tested alone = test_step(mspm, shape, prepared, pair * PAIR);
		passed->probes[pair] = passed_probes(shape, alone, alone) & EARLIER_STEP;
		busy = passed->probes[pair] != 0;
	}
	while (pair--) {
		passed->probes[pair] = passed_probes(shape, test_step(mspm, shape, prepared, pair * PAIR),
						     test_step(mspm, shape, prepared, pair * PAIR + STEP));
		busy = shift_in_nonzero(busy, passed->probes[pair]);
	}
	passed->busy_pairs = busy;
}

/* The first table's probes that see only zeros, as if the step were the earlier of its pair. */
INLINE uint32_t zero_probes(const uint8_t *step)
{
	__m256i zero = splat(0), even = _mm256_cmpeq_epi64(load(step - MARGIN), zero);
	__m256i odd = _mm256_cmpeq_epi64(load(step + GRAM - MARGIN), zero);
	return (uint32_t)_mm256_movemask_epi8(
		_mm256_packs_epi16(_mm256_packs_epi32(_mm256_packs_epi32(even, odd), zero), zero));
}

/* Runs of one byte make every probe pass alike. `start` is the step's place in the input. */
INLINE uint32_t needless_probes(const struct mspm *mspm, const struct input *input, const uint8_t *step,
				ptrdiff_t start)
{
	if (is_deep_in_run(input->bytes, start))
		return EARLIER_STEP;
	return mspm->tables[0].passes_zeros_in_vain ? zero_probes(step) : 0;
}

static NEVER_INLINE VECTOR void confirm_pairs(const struct mspm *mspm, const struct prepared *prepared,
					      const struct passed *passed, const struct input *input,
					      struct hits *hits)
{
	enum { LATER_STEP_SHIFT = 4 };
	const ptrdiff_t origin = input->before.len ? -HALF : 0;
	const uint8_t *bytes = &prepared->bytes[STEP];
	struct probe_hit found[ROOM / GRAM * MAX_TABLES], *next = found;
	for (uint64_t busy = passed->busy_pairs; busy; busy &= busy - 1) {
		const ptrdiff_t pair = __builtin_ctzll(busy), start = pair * PAIR;
		uint32_t probes = passed->probes[pair];
		if (UNLIKELY(__builtin_popcount(probes) >= MANY_PROBES)) {
			probes &= ~needless_probes(mspm, input, bytes + start, origin + start);
			if (probes & ~EARLIER_STEP)
				probes &= ~(needless_probes(mspm, input, bytes + start + STEP,
							    origin + start + STEP)
					    << LATER_STEP_SHIFT);
		}
		for (; probes; probes &= probes - 1) {
			const unsigned number = __builtin_ctz(probes);
			const struct table *table = &mspm->tables[SECOND_TABLE >> number & 1];
			const ptrdiff_t at = start + gram_places[number];
			next = probe_hits_add(next, table, load_le64(bytes + at - MARGIN), origin + at, hits);
		}
	}
	if (next != found)
		probe_hits_confirm(mspm, found, (size_t)(next - found), input, hits);
}

INLINE void scan(const struct mspm *mspm, struct shape shape, struct span before, struct span bytes,
		 struct hits *hits)
{
	struct prepared prepared;
	struct passed passed;
	test_pairs(mspm, shape, &prepared, prepare(mspm, shape, before, bytes, &prepared), &passed);
	if (passed.busy_pairs)
		confirm_pairs(mspm, &prepared, &passed, &(struct input){ before, bytes }, hits);
}

#define KERNEL(name, ...)                                                                                    \
	static VECTOR void name(const struct mspm *mspm, struct span before, struct span bytes,              \
				struct hits *hits)                                                           \
	{                                                                                                    \
		scan(mspm, (struct shape){ __VA_ARGS__ }, before, bytes, hits);                              \
	}

KERNEL(scan_table, 1, 0)
KERNEL(scan_table_and_1_sketch, 1, 1)
KERNEL(scan_table_and_2_sketches, 1, 2)
KERNEL(scan_table_and_3_sketches, 1, 3)
KERNEL(scan_table_and_4_sketches, 1, 4)
KERNEL(scan_tables, 2, 0)

scan_fn *tables_kernel_avx2(const struct mspm *mspm)
{
	static scan_fn *const by_sketches[1 + MAX_SKETCHES] = { scan_tables, scan_table_and_1_sketch,
								scan_table_and_2_sketches,
								scan_table_and_3_sketches,
								scan_table_and_4_sketches };
	return mspm->table_count == 1 ? scan_table : by_sketches[mspm->sketch_count];
}
