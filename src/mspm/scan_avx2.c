/* The vector kernel. It classes and hashes a stretch of input 32 bytes a step, and then tests the probes. */
#include <immintrin.h>

#include "mspm/tables.h"

#define VECTOR __attribute__((target("avx2,bmi,bmi2")))
#define INLINE static inline __attribute__((always_inline)) VECTOR

enum { STEP = 32, HALF = STEP / 2, STEP_PROBES = STEP / GRAM, EVEN_BITS = 0x55555555 };
enum { STEPS_MOST = 64, STRETCH = (STEPS_MOST - 1) * STEP, ROOM = (STEPS_MOST + 2) * STEP };

/* Each shape is compiled apart, with this as a constant. */
struct shape {
	unsigned tables;
	bool masks;
};

/* A stretch of input, from the start of the 16 bytes before it if there are any. */
struct prepared {
	_Alignas(STEP) uint8_t classes_before[STEP], classes[ROOM];
	uint32_t words[TABLES_MOST][ROOM / GRAM];
	uint8_t low_nibbles[ROOM], high_nibbles[ROOM];
};

struct preparer {
	struct prepared *prepared;
	size_t at;
	__m256i shifts[TABLES_MOST], previous;
};

INLINE __m256i load(const void *at)
{
	return _mm256_loadu_si256(at);
}

INLINE void store(void *at, __m256i value)
{
	_mm256_storeu_si256(at, value);
}

INLINE __m256i splat(uint32_t value)
{
	return _mm256_set1_epi32((int)value);
}

INLINE __m128i load_half(const uint8_t *at)
{
	return _mm_loadu_si128((const __m128i *)at);
}

/* The 16 bytes from `at` of a buffer that has at least 16. Those past its end are arbitrary. */
INLINE __m128i load_within(struct span bytes, size_t at)
{
	size_t from = min_u64(at, bytes.len - HALF);
	__m128i places = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
	return _mm_shuffle_epi8(load_half(bytes.data + from),
				_mm_add_epi8(places, _mm_set1_epi8((char)(at - from))));
}

/* Up to 16 bytes, padded with zeros. */
INLINE __m128i load_few(struct span bytes)
{
	size_t len = bytes.len;
	if (len > 8)
		return _mm_set_epi64x((long long)(load_le64(bytes.data + len - 8) >> 8 * (HALF - len)),
				      (long long)load_le64(bytes.data));
	if (len >= 4)
		return _mm_cvtsi64_si128(
			(long long)(load_le32(bytes.data) | (uint64_t)load_le32(bytes.data + len - 4)
								    << 8 * (len - 4)));
	return _mm_cvtsi32_si128(bytes.data[0] | bytes.data[len / 2] << 8 * (len / 2) |
				 bytes.data[len - 1] << 8 * (len - 1));
}

/* The same, with the padding in front. */
INLINE __m128i load_before(struct span before)
{
	if (LIKELY(before.len == HALF))
		return load_half(before.data);
	__m128i places = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
	return _mm_shuffle_epi8(load_few(before),
				_mm_sub_epi8(places, _mm_set1_epi8((char)(HALF - before.len))));
}

INLINE __m256i look_up(const uint8_t table[HALF], __m256i nibbles)
{
	return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_half(table)), nibbles);
}

INLINE void prepare_step(struct preparer *preparer, struct shape shape, __m256i bytes)
{
	struct prepared *prepared = preparer->prepared;
	size_t at = preparer->at;
	__m256i nibble = _mm256_set1_epi8(15), shifted = _mm256_srli_epi16(bytes, 4);
	if (shape.masks) {
		store(&prepared->low_nibbles[at], bytes & nibble);
		store(&prepared->high_nibbles[at], shifted & nibble);
	}
	if (shape.tables)
		store(&prepared->classes[at], look_up(class_bits, (bytes ^ shifted) & nibble));
	__m256i joint = _mm256_permute2x128_si256(preparer->previous, bytes, 0x21);
	__m256i grams[] = { bytes, _mm256_alignr_epi8(bytes, joint, HALF - GRAM / TABLES_MOST) };
#pragma GCC unroll 2
	for (unsigned i = 0; i < shape.tables; i++) {
		__m256i hashes = _mm256_mullo_epi32(grams[i] & splat(GRAM_MASK), splat(HASH_WORD));
		store((uint8_t *)prepared->words[i] + at, _mm256_srlv_epi32(hashes, preparer->shifts[i]));
	}
	preparer->previous = bytes;
	preparer->at += STEP;
}

/* Returns how many bytes of input there now are in `prepared`. At least one more follows them. */
INLINE size_t prepare(const struct mspm *mspm, struct shape shape, struct span before, struct span bytes,
		      struct prepared *prepared)
{
	struct preparer preparer = { prepared, .shifts = { splat(mspm->tables[0].shift),
							   splat(mspm->tables[1].shift) } };
	size_t at = 0, len = bytes.len + (before.len ? HALF : 0);
	if (bytes.len < HALF) {
		__m128i few = load_few(bytes);
		prepare_step(&preparer, shape, _mm256_set_m128i(few, before.len ? load_before(before) : few));
	} else {
		if (before.len) {
			prepare_step(&preparer, shape,
				     _mm256_set_m128i(load_half(bytes.data), load_before(before)));
			at = HALF;
		}
		for (; at + STEP <= bytes.len; at += STEP)
			prepare_step(&preparer, shape, load(bytes.data + at));
		prepare_step(&preparer, shape,
			     _mm256_set_m128i(load_within(bytes, at + HALF), load_within(bytes, at)));
	}
	if (shape.masks) {
		memset(&prepared->low_nibbles[preparer.at], 0, MASK_BYTES);
		memset(&prepared->high_nibbles[preparer.at], 0, MASK_BYTES);
	}
	/* A byte of every class passes only where a pattern does not reach. */
	if (shape.tables) {
		memset(&prepared->classes_before[STEP - GRAM], UINT8_MAX, GRAM);
		memset(&prepared->classes[len], UINT8_MAX, STEP + GRAM);
	}
	return len;
}

/* Measured no slower than a gather instruction, which many processors run far more slowly. */
INLINE __m128i fetch_two(const uint64_t *table, const uint32_t *words)
{
	__m128 first = _mm_castsi128_ps(_mm_loadl_epi64((const __m128i *)&table[words[0]]));
	return _mm_castps_si128(_mm_loadh_pi(first, (const __m64 *)&table[words[2]]));
}

/* Every second probe of a step; their bytes lie side by side. */
INLINE __m256i test_four(const uint64_t *table, const uint32_t *words, const uint8_t *classes)
{
	__m256i forbidden = _mm256_set_m128i(fetch_two(table, words + 4), fetch_two(table, words));
	__m256i met = _mm256_and_si256(forbidden, load(classes - MARGIN));
	return _mm256_cmpeq_epi64(met, _mm256_setzero_si256());
}

/* All ones in each 32-bit lane whose probe passes. */
INLINE __m256i test_table(const struct mspm *mspm, unsigned table, const struct prepared *prepared, size_t at)
{
	const uint64_t *forbidden = mspm->tables[table].words;
	const uint32_t *words = (const uint32_t *)((const uint8_t *)prepared->words[table] + at);
	const uint8_t *classes =
		(const uint8_t *)prepared + offsetof(struct prepared, classes) + at + table_phase(table);
	return _mm256_blend_epi32(test_four(forbidden, words, classes),
				  test_four(forbidden, words + 1, classes + GRAM), 0xaa);
}

/* For each of a step's places, the buckets that allow a pattern there. */
INLINE __m256i test_masks(const struct masks *masks, const struct prepared *prepared, size_t at)
{
	__m256i buckets = splat(UINT32_MAX);
#pragma GCC unroll 4
	for (unsigned place = 0; place < MASK_BYTES; place++)
		buckets &= look_up(masks->by_low_nibble[place], load(&prepared->low_nibbles[at + place])) &
			   look_up(masks->by_high_nibble[place], load(&prepared->high_nibbles[at + place]));
	return buckets;
}

INLINE uint32_t places_of(__m256i buckets)
{
	return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(buckets, splat(0)));
}

/* What passed in each step. */
struct passed {
	uint64_t busy_steps;
	uint32_t probes[STEPS_MOST]; /* a bit at each gram's place, counted from the second table's first */
	uint8_t buckets[STEPS_MOST][STEP];
};

/* No branch here depends on a result, so the steps overlap fully. */
INLINE void test_steps(const struct mspm *mspm, struct shape shape, const struct prepared *prepared,
		       size_t steps, struct passed *passed)
{
	uint64_t busy = 0;
	for (size_t step = steps; step--;) {
		uint32_t any = 0;
		if (shape.tables) {
			__m256i second =
				shape.tables > 1 ? test_table(mspm, 1, prepared, step * STEP) : splat(0);
			__m256i both =
				_mm256_blend_epi16(second, test_table(mspm, 0, prepared, step * STEP), 0xaa);
			any = passed->probes[step] = (uint32_t)_mm256_movemask_epi8(both);
		}
		if (shape.masks) {
			__m256i buckets = test_masks(mspm->masks, prepared, step * STEP);
			store(passed->buckets[step], buckets);
			any |= places_of(buckets);
		}
		busy += busy + (any != 0);
	}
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
INLINE void confirm_steps(const struct mspm *mspm, struct shape shape, const struct passed *passed,
			  ptrdiff_t origin, const struct input *input, struct hits *hits)
{
	struct suspect suspects[STEPS_MOST * STEP_PROBES * TABLES_MOST];
	size_t count = 0;
	for (uint64_t busy = passed->busy_steps; busy; busy &= busy - 1) {
		size_t step = __builtin_ctzll(busy);
		ptrdiff_t start = origin + (ptrdiff_t)(step * STEP);
		if (UNLIKELY(busy >> step & 2) && is_deep_in_run(input->bytes, start))
			continue;
		for (uint32_t probes = shape.tables ? passed->probes[step] & EVEN_BITS : 0; probes;
		     probes &= probes - 1) {
			const struct table *table =
				&mspm->tables[shape.tables > 1 && __builtin_ctz(probes) % GRAM == 0];
			ptrdiff_t at = start + __builtin_ctz(probes) + table_phase(1);
			uint64_t probe = probe_at(input, at);
			const struct acquittal *acquittal = acquittal_for(hits, probe);
			suspects[count] = (struct suspect){ table, probe, at };
			count += (acquittal->probe != probe) | (acquittal->table != table->serial);
		}
		for (uint32_t places = shape.masks ? places_of(load(passed->buckets[step])) : 0; places;
		     places &= places - 1)
			masks_confirm(mspm, passed->buckets[step][__builtin_ctz(places)], input,
				      start + __builtin_ctz(places), hits);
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
	size_t len = prepare(mspm, shape, before, bytes, &prepared);
	test_steps(mspm, shape, &prepared, len / STEP + 1, &passed);
	confirm_steps(mspm, shape, &passed, (ptrdiff_t)(from + bytes.len - len), input, hits);
}

#define KERNEL(name, ...)                                                                                    \
	static VECTOR void name(const struct mspm *mspm, const struct input *input, struct hits *hits)       \
	{                                                                                                    \
		for (size_t from = 0; from < input->bytes.len; from += STRETCH)                              \
			scan_stretch(mspm, (struct shape){ __VA_ARGS__ }, input, from, hits);                \
	}

KERNEL(scan_masks, 0, true)
KERNEL(scan_table, 1, false)
KERNEL(scan_table_and_masks, 1, true)
KERNEL(scan_tables, 2, false)
KERNEL(scan_tables_and_masks, 2, true)

scan_fn *scan_avx2_for(const struct mspm *mspm)
{
	static scan_fn *const kernels[][2] = { { NULL, scan_masks },
					       { scan_table, scan_table_and_masks },
					       { scan_tables, scan_tables_and_masks } };
	return kernels[mspm->table_count][mspm->masks != NULL];
}
