/*
 * The tables' vector kernel. It classes and hashes a stretch of input 32 bytes a step, and then tests the
 * probes. Two short loops keep more fetches under way than one long one. No branch in them depends on a
 * result.
 */
#include <assert.h>

#include "mspm/tables.h"
#include "mspm/vector.h"

enum { STEPS_MOST = STRETCH / STEP + 1, ROOM = (STEPS_MOST + 1) * STEP };

static_assert(STEPS_MOST <= 64, "each step has a bit");

/* Each shape is compiled apart, with this as a constant. */
struct shape {
	unsigned tables, ways;
};

/* A stretch of input, from the start of the 16 bytes before it if there are any. */
struct prepared {
	_Alignas(STEP) uint8_t classes_before[STEP], classes[ROOM];
	uint32_t words[TABLES_MOST][ROOM / GRAM]; /* with a sketch, the second table has its grams here */
};

struct hasher {
	__m256i mask, multiplier, nibbles, shifts[TABLES_MOST];
};

INLINE __m256i word_indexes(const struct hasher *hasher, unsigned table, __m256i grams)
{
	return _mm256_srlv_epi32(_mm256_mullo_epi32(grams & hasher->mask, hasher->multiplier),
				 hasher->shifts[table]);
}

/* `earlier` is the same step from two bytes back. */
INLINE void prepare_step(const struct hasher *hasher, struct shape shape, __m256i bytes, __m256i earlier,
			 struct prepared *prepared, size_t at)
{
	store(&prepared->classes[at],
	      look_up(class_bits, (bytes ^ _mm256_srli_epi16(bytes, 4)) & hasher->nibbles));
	store((uint8_t *)prepared->words[0] + at, word_indexes(hasher, 0, bytes));
	if (shape.tables > 1)
		store((uint8_t *)prepared->words[1] + at,
		      shape.ways ? earlier : word_indexes(hasher, 1, earlier));
}

INLINE __m256i two_back(__m256i previous, __m256i bytes)
{
	return _mm256_alignr_epi8(bytes, _mm256_permute2x128_si256(previous, bytes, 0x21),
				  HALF - GRAM / TABLES_MOST);
}

/* Returns how many bytes there now are in `prepared`, with padding. */
INLINE size_t prepare(const struct mspm *mspm, struct shape shape, struct span before, struct span bytes,
		      struct prepared *prepared)
{
	const struct hasher hasher = { splat_stored(GRAM_MASK),
				       splat_stored(HASH_WORD),
				       splat_stored(NIBBLES),
				       { splat(mspm->tables[0].shift), splat(mspm->tables[1].shift) } };
	const size_t first = before.len ? HALF : STEP;
	size_t at = STEP;
	__m256i now = load_first(before, bytes);
	prepare_step(&hasher, shape, now, two_back(now, now), prepared, 0);
	const size_t whole = (bytes.len + STEP - first) / STEP * STEP;
	for (; at < whole; at += STEP)
		prepare_step(&hasher, shape, load(bytes.data + (first - STEP + at)),
			     load(bytes.data + (first - STEP + at) + table_phase(1)), prepared, at);
	/* A gram that matters has at least three bytes of its pattern, so the second table's are in by now.
	 */
	size_t next = first + at - STEP;
	if (next < bytes.len) {
		now = load_last(bytes, next);
		prepare_step(&hasher, shape, now,
			     two_back(_mm256_broadcastsi128_si256(load_half(bytes.data + next - HALF)), now),
			     prepared, at);
		at += STEP;
	}
	/* A byte of every class passes only where a pattern does not reach. */
	memset(&prepared->classes_before[STEP - GRAM], UINT8_MAX, GRAM);
	memset(&prepared->classes[at], UINT8_MAX, GRAM);
	return at;
}

/* Measured no slower than a gather instruction, which many processors run far more slowly. */
INLINE __m128i fetch_two(const uint64_t *words, const uint32_t *indexes)
{
	__m128 first = _mm_castsi128_ps(_mm_loadl_epi64((const __m128i *)&words[indexes[0]]));
	return _mm_castps_si128(_mm_loadh_pi(first, (const __m64 *)&words[indexes[2]]));
}

/* Every second probe of a step; their bytes lie side by side. */
INLINE __m256i fetch_four(const uint64_t *words, const uint32_t *indexes)
{
	return _mm256_set_m128i(fetch_two(words, indexes + 4), fetch_two(words, indexes));
}

/* Zero in each 32-bit lane whose probe passes. Each half has its probes in the order 0, 2, 1, 3. */
INLINE __m256i test_table(const struct mspm *mspm, unsigned table, const struct prepared *prepared, size_t at)
{
	const uint64_t *forbidden = mspm->tables[table].words;
	const uint32_t *indexes = (const uint32_t *)((const uint8_t *)prepared->words[table] + at);
	const uint8_t *classes =
		(const uint8_t *)prepared + offsetof(struct prepared, classes) + at + table_phase(table);
	return _mm256_packs_epi32(fetch_four(forbidden, indexes) & load(classes - MARGIN),
				  fetch_four(forbidden, indexes + 1) & load(classes + GRAM - MARGIN));
}

/* All ones in a half of each 32-bit lane whose gram has its print in the sketch. */
INLINE __m256i test_sketch(const struct sketch *sketch, unsigned ways, __m256i grams)
{
	const __m256i low_halves = _mm256_setr_epi8(0, 1, 0, 1, 4, 5, 4, 5, 8, 9, 8, 9, 12, 13, 12, 13, //
						    0, 1, 0, 1, 4, 5, 4, 5, 8, 9, 8, 9, 12, 13, 12, 13);
	__m256i found = splat(0);
#pragma GCC unroll 3
	for (unsigned way = 0; way < ways; way++) {
		__m256i hashes =
			_mm256_madd_epi16(grams & splat(sketch[way].mask), splat(sketch[way].factors));
		__m256i slots = _mm256_srli_epi32(hashes, 16),
			prints = _mm256_shuffle_epi8(hashes, low_halves);
#pragma GCC unroll 2
		for (unsigned row = 0; row < way_rows(way); row++)
			found |= _mm256_cmpeq_epi16(
				_mm256_permutevar8x32_epi32(load(sketch[way].prints[row]), slots), prints);
	}
	return found;
}

/* Two bits for each probe. Each half of a step has four of the first table and then four of the second. */
INLINE uint32_t test_tables(const struct mspm *mspm, struct shape shape, const struct prepared *prepared,
			    size_t at)
{
	__m256i first = test_table(mspm, 0, prepared, at), zero = splat(0);
	if (shape.tables > 1 && !shape.ways)
		return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi16(
			_mm256_packs_epi32(first, test_table(mspm, 1, prepared, at)), zero));
	__m256i second = shape.ways ? test_sketch(mspm->sketch, shape.ways,
						  load((const uint8_t *)prepared->words[1] + at))
				    : zero;
	return (uint32_t)_mm256_movemask_epi8(_mm256_packs_epi32(_mm256_cmpeq_epi32(first, zero), second));
}

/* Where the gram of each of those probes starts, from the start of its step. */
static const int8_t gram_places[][2 * STEP_PROBES] = {
	{ 0, 8, 4, 12, -2, 6, 2, 10, 16, 24, 20, 28, 14, 22, 18, 26 },
	{ 0, 8, 4, 12, -2, 2, 6, 10, 16, 24, 20, 28, 14, 18, 22, 26 }, /* with a sketch */
};

/* What passed in each step. */
struct passed {
	uint64_t busy_steps;
	uint32_t probes[STEPS_MOST];
};

INLINE void test_steps(const struct mspm *mspm, struct shape shape, const struct prepared *prepared,
		       size_t len, struct passed *passed)
{
	uint64_t busy = 0;
	size_t step = len / STEP;
	do {
		step--;
		passed->probes[step] = test_tables(mspm, shape, prepared, step * STEP);
		busy = shift_in_nonzero(busy, passed->probes[step]);
	} while (step);
	passed->busy_steps = busy;
}

/* The first table's probes that see only zeros, as test_tables() gives them. */
INLINE uint32_t zero_probes(struct span bytes, ptrdiff_t at)
{
	if (at < MARGIN || (size_t)at + STEP + MARGIN > bytes.len)
		return 0;
	__m256i zero = splat(0), even = _mm256_cmpeq_epi64(load(bytes.data + at - MARGIN), zero);
	__m256i odd = _mm256_cmpeq_epi64(load(bytes.data + at + GRAM - MARGIN), zero);
	return (uint32_t)_mm256_movemask_epi8(_mm256_packs_epi32(_mm256_packs_epi32(even, odd), zero));
}

static NEVER_INLINE VECTOR void confirm_steps(const struct mspm *mspm, const struct passed *passed,
					      const struct input *input, struct hits *hits)
{
	const ptrdiff_t origin = input->before.len ? -HALF : 0;
	enum { EVEN_BITS = 0x55555555, SECOND_TABLE = 4 };
	struct suspect suspects[STEPS_MOST * STEP_PROBES * TABLES_MOST];
	size_t count = 0;
	for (uint64_t busy = passed->busy_steps; busy; busy &= busy - 1) {
		size_t step = __builtin_ctzll(busy);
		ptrdiff_t start = origin + (ptrdiff_t)(step * STEP);
		if (UNLIKELY(busy >> step & 2) && is_deep_in_run(input->bytes, start))
			continue;
		uint32_t probes = passed->probes[step];
		if (mspm->tables[0].passes_zeros_in_vain)
			probes &= ~zero_probes(input->bytes, start);
		for (probes = (probes | probes >> 1) & EVEN_BITS; probes; probes &= probes - 1) {
			unsigned number = __builtin_ctz(probes) / 2;
			const struct table *table = &mspm->tables[!!(number & SECOND_TABLE)];
			ptrdiff_t at = start + gram_places[!!mspm->ways][number];
			uint64_t probe = probe_at(input, at);
			const struct acquittal *acquittal = acquittal_for(hits, table, probe);
			suspects[count] = (struct suspect){ table, probe, at };
			prefetch(entry_range(&suspects[count]));
			count += (acquittal->probe != probe) | (acquittal->table != table->serial);
		}
	}
	if (count)
		suspects_confirm(mspm, suspects, count, input, hits);
}

INLINE void scan(const struct mspm *mspm, struct shape shape, struct span before, struct span bytes,
		 struct hits *hits)
{
	struct prepared prepared;
	struct passed passed;
	test_steps(mspm, shape, &prepared, prepare(mspm, shape, before, bytes, &prepared), &passed);
	if (passed.busy_steps)
		confirm_steps(mspm, &passed, &(struct input){ before, bytes }, hits);
}

#define KERNEL(name, ...)                                                                                    \
	static VECTOR void name(const struct mspm *mspm, struct span before, struct span bytes,              \
				struct hits *hits)                                                           \
	{                                                                                                    \
		scan(mspm, (struct shape){ __VA_ARGS__ }, before, bytes, hits);                              \
	}

KERNEL(scan_table, 1, 0)
KERNEL(scan_table_and_way, 2, 1)
KERNEL(scan_table_and_ways, 2, WAYS)
KERNEL(scan_tables, 2, 0)

static scan_fn *tables_kernel(const struct mspm *mspm)
{
	if (mspm->ways)
		return mspm->ways == 1 ? scan_table_and_way : scan_table_and_ways;
	return mspm->table_count == 1 ? scan_table : scan_tables;
}

static void scan_tables_and_masks(const struct mspm *mspm, struct span before, struct span bytes,
				  struct hits *hits)
{
	tables_kernel(mspm)(mspm, before, bytes, hits);
	scan_masks(mspm, before, bytes, hits);
}

scan_fn *scan_avx2_for(const struct mspm *mspm)
{
	return !mspm->masks ? tables_kernel(mspm) : mspm->table_count ? scan_tables_and_masks : scan_masks;
}
