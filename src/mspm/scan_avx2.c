/*
 * The vector kernel. It classes and hashes a stretch of input 32 bytes a step, and then tests the probes. Two
 * short loops keep more fetches under way than one long one. No branch in them depends on a result.
 */
#include "mspm/tables.h"
#include "mspm/vector.h"

enum { STEPS_MOST = 64, STRETCH = (STEPS_MOST - 1) * STEP, ROOM = (STEPS_MOST + 1) * STEP };

/* Each shape is compiled apart, with this as a constant. */
struct shape {
	unsigned tables, ways;
	bool masks;
};

/* A stretch of input, from the start of the 16 bytes before it if there are any. */
struct prepared {
	_Alignas(STEP) uint8_t classes_before[STEP], classes[ROOM];
	uint32_t words[TABLES_MOST][ROOM / GRAM]; /* with a sketch, the second table has its grams here */
	uint8_t low_nibbles[ROOM], high_nibbles[ROOM];
};

struct preparer {
	__m256i shifts[TABLES_MOST], previous;
};

INLINE __m256i word_indexes(__m256i grams, __m256i shift)
{
	return _mm256_srlv_epi32(_mm256_mullo_epi32(grams & splat(GRAM_MASK), splat(HASH_WORD)), shift);
}

INLINE void prepare_step(struct preparer *preparer, struct shape shape, __m256i bytes,
			 struct prepared *prepared, size_t at)
{
	__m256i shifted = _mm256_srli_epi16(bytes, 4);
	if (shape.masks) {
		store(&prepared->low_nibbles[at], bytes & splat(NIBBLES));
		store(&prepared->high_nibbles[at], shifted & splat(NIBBLES));
	}
	if (shape.tables) {
		store(&prepared->classes[at], look_up(class_bits, (bytes ^ shifted) & splat(NIBBLES)));
		store((uint8_t *)prepared->words[0] + at, word_indexes(bytes, preparer->shifts[0]));
	}
	if (shape.tables > 1) {
		__m256i joint = _mm256_permute2x128_si256(preparer->previous, bytes, 0x21);
		__m256i grams = _mm256_alignr_epi8(bytes, joint, HALF - GRAM / TABLES_MOST);
		store((uint8_t *)prepared->words[1] + at,
		      shape.ways ? grams : word_indexes(grams, preparer->shifts[1]));
		preparer->previous = bytes;
	}
}

/* Returns how many bytes there now are in `prepared`, with padding. */
INLINE size_t prepare(const struct mspm *mspm, struct shape shape, struct span before, struct span bytes,
		      struct prepared *prepared)
{
	struct preparer preparer = { { splat(mspm->tables[0].shift), splat(mspm->tables[1].shift) },
				     filler() };
	size_t at = STEP, next = before.len ? HALF : STEP;
	prepare_step(&preparer, shape, load_first(before, bytes), prepared, 0);
	for (; next + STEP <= bytes.len; next += STEP, at += STEP)
		prepare_step(&preparer, shape, load(bytes.data + next), prepared, at);
	/* A gram that matters has at least three bytes of its pattern, so the second table's are in by now.
	 */
	if (next < bytes.len) {
		prepare_step(&preparer, shape,
			     _mm256_set_m128i(load_within(bytes, next + HALF), load_within(bytes, next)),
			     prepared, at);
		at += STEP;
	}
	if (shape.masks) {
		memset(&prepared->low_nibbles[at], 0, MASK_BYTES);
		memset(&prepared->high_nibbles[at], 0, MASK_BYTES);
	}
	/* A byte of every class passes only where a pattern does not reach. */
	if (shape.tables) {
		memset(&prepared->classes_before[STEP - GRAM], UINT8_MAX, GRAM);
		memset(&prepared->classes[at], UINT8_MAX, GRAM);
	}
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
		__m256i hashes = _mm256_madd_epi16(grams & splat(way_masks[way]), splat(sketch[way].factors));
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

/* A bit for each of a step's places at which some bucket allows a pattern. */
INLINE uint32_t test_masks(const struct masks *masks, const struct prepared *prepared, size_t at)
{
	__m256i buckets = splat(UINT32_MAX);
#pragma GCC unroll 4
	for (unsigned place = 0; place < MASK_BYTES; place++)
		buckets &= look_up(masks->by_low_nibble[place], load(&prepared->low_nibbles[at + place])) &
			   look_up(masks->by_high_nibble[place], load(&prepared->high_nibbles[at + place]));
	return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(buckets, splat(0)));
}

/* What passed in each step. */
struct passed {
	uint64_t busy_steps;
	uint32_t probes[STEPS_MOST], places[STEPS_MOST];
};

INLINE void test_steps(const struct mspm *mspm, struct shape shape, const struct prepared *prepared,
		       size_t len, struct passed *passed)
{
	uint64_t busy = 0;
	size_t step = len / STEP;
	do {
		uint32_t any = 0;
		step--;
		if (shape.tables)
			any |= passed->probes[step] = test_tables(mspm, shape, prepared, step * STEP);
		if (shape.masks)
			any |= passed->places[step] = test_masks(mspm->masks, prepared, step * STEP);
		busy = shift_in_nonzero(busy, any);
	} while (step);
	passed->busy_steps = busy;
}

/* Whatever a step finds deep in a run of one byte, such as padding, is found at both ends of the run too. */
INLINE bool is_deep_in_run(struct span bytes, ptrdiff_t at)
{
	if (at < STEP || (size_t)at + 2 * (size_t)STEP > bytes.len)
		return false;
	__m256i byte = _mm256_set1_epi8((char)bytes.data[at]);
	__m256i others = (load(bytes.data + at - STEP) ^ byte) | (load(bytes.data + at) ^ byte) |
			 (load(bytes.data + at + STEP) ^ byte);
	return _mm256_testz_si256(others, others);
}

/* `origin` is the first step's place. */
static VECTOR void confirm_steps(const struct mspm *mspm, const struct passed *passed, ptrdiff_t origin,
				 const struct input *input, struct hits *hits)
{
	enum { EVEN_BITS = 0x55555555, SECOND_TABLE = 4 };
	struct suspect suspects[STEPS_MOST * STEP_PROBES * TABLES_MOST];
	size_t count = 0;
	for (uint64_t busy = passed->busy_steps; busy; busy &= busy - 1) {
		size_t step = __builtin_ctzll(busy);
		ptrdiff_t start = origin + (ptrdiff_t)(step * STEP);
		if (UNLIKELY(busy >> step & 2) && is_deep_in_run(input->bytes, start))
			continue;
		uint32_t probes = mspm->table_count ? passed->probes[step] : 0;
		for (probes = (probes | probes >> 1) & EVEN_BITS; probes; probes &= probes - 1) {
			unsigned number = __builtin_ctz(probes) / 2;
			const struct table *table = &mspm->tables[!!(number & SECOND_TABLE)];
			ptrdiff_t at = start + gram_places[!!mspm->ways][number];
			uint64_t probe = probe_at(input, at);
			const struct acquittal *acquittal = acquittal_for(hits, table, probe);
			suspects[count] = (struct suspect){ table, probe, at };
			count += (acquittal->probe != probe) | (acquittal->table != table->serial);
		}
		for (uint32_t places = mspm->masks ? passed->places[step] : 0; places; places &= places - 1)
			masks_confirm(mspm, input, start + __builtin_ctz(places), hits);
	}
	if (count)
		suspects_confirm(mspm, suspects, count, input, hits);
}

INLINE void scan_stretch(const struct mspm *mspm, struct shape shape, const struct input *input, size_t from,
			 struct hits *hits)
{
	struct prepared prepared;
	struct passed passed;
	struct span before = from ? (struct span){ input->bytes.data + from - HALF, HALF } : input->before;
	struct span bytes = { input->bytes.data + from, min_u64(input->bytes.len - from, STRETCH) };
	test_steps(mspm, shape, &prepared, prepare(mspm, shape, before, bytes, &prepared), &passed);
	if (passed.busy_steps)
		confirm_steps(mspm, &passed, (ptrdiff_t)from - (before.len ? HALF : 0), input, hits);
}

#define KERNEL(name, ...)                                                                                    \
	static VECTOR void name(const struct mspm *mspm, const struct input *input, struct hits *hits)       \
	{                                                                                                    \
		size_t from = 0;                                                                             \
		do                                                                                           \
			scan_stretch(mspm, (struct shape){ __VA_ARGS__ }, input, from, hits);                \
		while (UNLIKELY((from += STRETCH) < input->bytes.len));                                      \
	}

KERNEL(scan_masks, 0, 0, true)
KERNEL(scan_table, 1, 0, false)
KERNEL(scan_table_and_masks, 1, 0, true)
KERNEL(scan_tables, 2, 0, false)
KERNEL(scan_tables_and_masks, 2, 0, true)
KERNEL(scan_table_and_way, 2, 1, false)
KERNEL(scan_table_and_ways, 2, WAYS, false)

scan_fn *scan_avx2_for(const struct mspm *mspm)
{
	static scan_fn *const kernels[][2] = { { NULL, scan_masks },
					       { scan_table, scan_table_and_masks },
					       { scan_tables, scan_tables_and_masks } };
	if (mspm->ways)
		return mspm->ways == 1 ? scan_table_and_way : scan_table_and_ways;
	return kernels[mspm->table_count][mspm->masks != NULL];
}
