#include "base/heap.h"
#include "mspm/mspm.h"
#include "mspm/search.h"
#include "mspm/tables.h"
#include "test.h"

enum { PATTERNS = 300 };

/* Few distinct bytes, among them pairs that differ only in the case bit, make near misses common. */
static void fill(uint64_t *seed, uint8_t *bytes, size_t len)
{
	static const uint8_t alphabet[] = { 'a', 'A', 'z', 'Z', '@', '`', 0, ' ', 0xc1, 0xe1 };
	for (size_t i = 0; i < len; i++)
		bytes[i] = alphabet[random_below(seed, sizeof alphabet)];
}

static size_t make_patterns(uint64_t *seed, struct pattern *patterns)
{
	size_t count = 1 + random_below(seed, random_below(seed, 2) ? PATTERNS : 8);
	unsigned shortest = 1 + random_below(seed, 12);
	for (size_t i = 0; i < count; i++) {
		patterns[i] =
			(struct pattern){ .len = shortest + random_below(seed, MAX_PATTERN + 1 - shortest),
					  .nocase = random_below(seed, 2) };
		fill(seed, patterns[i].bytes, patterns[i].len);
	}
	/* A few short ones among many long are the case for a sketch. */
	for (size_t i = shortest > 6 ? random_below(seed, 40) : 0; i && i < count; i--)
		patterns[i].len =
			count % 3 && i % 3 == 1 ? 3 : 4 + !random_below(seed, 8) * random_below(seed, 3);
	if (!random_below(seed, 4))
		memset(patterns[0].bytes, patterns[0].bytes[0], patterns[0].len);
	return count;
}

/* Exactly sized, with patterns planted in it, also at both ends. */
static struct span make_input(uint64_t *seed, const struct pattern *patterns, size_t count)
{
	size_t len = random_below(seed, random_below(seed, 8) ? 100 : 5000);
	uint8_t *bytes = heap_zalloc(len, 1);
	fill(seed, bytes, len);
	if (len && random_below(seed, 2)) {
		size_t run = random_below(seed, len);
		memset(bytes + run, patterns[0].bytes[0], random_below(seed, len - run));
	}
	for (unsigned plant = 0; plant < 6; plant++) {
		const struct pattern *pattern = &patterns[random_below(seed, count)];
		if (pattern->len > len)
			continue;
		size_t room = len - pattern->len;
		size_t at = plant == 4 ? 0 : plant == 5 ? room : random_below(seed, room + 1);
		memcpy(bytes + at, pattern->bytes, pattern->len);
		bytes[at + random_below(seed, pattern->len)] ^= random_below(seed, 2) << 5;
	}
	return (struct span){ bytes, len };
}

/* Of the occurrences that end past the input's first `old` bytes. */
static struct hit plain_hit(const struct pattern *patterns, uint32_t index, struct span input, size_t old)
{
	struct span needle = { patterns[index].bytes, patterns[index].len };
	struct hit hit = { .pattern = index };
	for (size_t at = old - min_u64(old, needle.len - 1); at < input.len; at++) {
		struct span rest = { input.data + at, input.len - at };
		if (patterns[index].nocase ? span_starts_nocase(rest, needle) : span_starts(rest, needle)) {
			hit.last_end = at + needle.len - old;
			hit.first_end = hit.first_end ? hit.first_end : hit.last_end;
		}
	}
	return hit;
}

static void scan_in_two(const struct mspm *mspm, struct span input, size_t old, struct hits *hits)
{
	uint8_t *before = heap_copy(input.data, old), *bytes = heap_copy(input.data + old, input.len - old);
	mspm_scan_after(mspm, (struct span){ before, old }, (struct span){ bytes, input.len - old }, hits);
	free(before);
	free(bytes);
}

static void check_kernel(enum mspm_kernel kernel, unsigned sets)
{
	uint64_t seed = 1;
	size_t found = 0, with_sketches[MAX_SKETCHES + 1] = { 0 };
	struct hits hits = { 0 };
	for (unsigned set = 0; set < sets; set++) {
		struct pattern patterns[PATTERNS] = { 0 };
		struct error error;
		size_t count = make_patterns(&seed, patterns);
		struct pool pool = { 0 };
		struct mspm *mspm = mspm_compile(&pool, patterns, count, kernel, &error);
		assert_non_null(mspm);
		with_sketches[mspm->sketch_count]++;
		hits_fit(&hits, mspm);
		for (unsigned round = 0; round < 20; round++) {
			struct span input = make_input(&seed, patterns, count);
			size_t old = round % 2 ? random_below(&seed, min_u64(input.len, MAX_PATTERN) + 1) : 0;
			scan_in_two(mspm, input, old, &hits);
			size_t expected = 0;
			for (uint32_t i = 0; i < count; i++)
				expected += plain_hit(patterns, i, input, old).last_end != 0;
			assert_int_equal(hits.count, expected);
			for (uint32_t i = 0; i < hits.count; i++) {
				struct hit hit = plain_hit(patterns, hits.items[i].pattern, input, old);
				assert_memory_equal(&hits.items[i], &hit, sizeof hit);
			}
			found += expected;
			free((void *)input.data);
		}
		mspm_fini(mspm);
		pool_free(&pool);
	}
	hits_fini(&hits);
	assert_true(found > (size_t)sets * 20);
	for (size_t i = 0; i < COUNT_OF(with_sketches) && kernel != MSPM_HYPERSCAN; i++)
		assert_true(with_sketches[i] > 5);
}

static void avx2_kernel_is_exact(void **state)
{
	check_kernel(MSPM_FASTEST, 260);
}

static void portable_kernel_is_exact(void **state)
{
	check_kernel(MSPM_PORTABLE, 260);
}

static void hyperscan_is_exact(void **state)
{
	check_kernel(MSPM_HYPERSCAN, 20);
}

static void patterns_that_padding_resembles_are_known(void **state)
{
	assert_true(mspm_takes_for_padding(SPAN("\7\1\0\0\0\0\0\0\0\0\0\10")));
	assert_true(mspm_takes_for_padding(SPAN("x          y")));
	assert_false(mspm_takes_for_padding(SPAN("\0\0\0\0\0\1\0\0\0\0\0\0")));
	assert_false(mspm_takes_for_padding(SPAN("\0\0\0")));
}

static void search_agrees_with_its_twin(void **state)
{
	uint64_t seed = 2;
	for (unsigned round = 0; round < 20000; round++) {
		struct pattern pattern = { .len = 1 + random_below(&seed, MAX_PATTERN), .nocase = round & 1 };
		fill(&seed, pattern.bytes, pattern.len);
		struct span input = make_input(&seed, &pattern, 1), needle = { pattern.bytes, pattern.len };
		uint32_t end = plain_hit(&pattern, 0, input, 0).first_end;
		const uint8_t *expected = end ? input.data + end - pattern.len : NULL;
		assert_ptr_equal(search_literal(input, needle, pattern.nocase), expected);
		assert_ptr_equal(search_literal_portable(input, needle, pattern.nocase), expected);
		free((void *)input.data);
	}
}

static void collect(void *found, uint32_t value)
{
	*(uint64_t *)found |= BIT(value);
}

static void pins_match_only_in_their_place(void **state)
{
	const struct anchor anchors[] = {
		{ { "GET ", 4, true }, 0, 0 },
		{ { "/", 1 }, 4, 1 },
		{ { ".bad.example.com", 16 }, ANCHORED_AT_END, 2 },
		{ { ".com", 4 }, ANCHORED_AT_END, 3 },
	};
	const struct {
		struct span input;
		uint64_t found;
	} cases[] = {
		{ SPAN("get /"), BIT(0) | BIT(1) },
		{ SPAN(" GET /"), 0 },
		{ SPAN("GET"), 0 },
		{ SPAN("x.BAD.example.com"), BIT(2) | BIT(3) },
		{ SPAN("x.bad.example.com."), 0 },
	};
	struct pool pool = { 0 };
	struct anchored *anchored = anchored_compile(&pool, anchors, COUNT_OF(anchors));
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		uint64_t found = 0;
		anchored_lookup(anchored, cases[i].input, collect, &found);
		assert_int_equal(found, cases[i].found);
	}
	assert_int_equal(anchored_next_end(anchored, 0), 4);
	assert_int_equal(anchored_next_end(anchored, 4), 5);
	assert_int_equal(anchored_next_end(anchored, 5), UINT64_MAX);
	pool_free(&pool);
}

static bool plainly_matches(const struct anchor *anchor, struct span input)
{
	struct span needle = { anchor->pattern.bytes, anchor->pattern.len };
	size_t at = anchor->offset == ANCHORED_AT_END ? input.len - needle.len : anchor->offset;
	if (at > input.len)
		return false;
	struct span rest = { input.data + at, input.len - at };
	return anchor->pattern.nocase ? span_starts_nocase(rest, needle) : span_starts(rest, needle);
}

static void no_pin_is_missed(void **state)
{
	static const uint16_t offsets[] = { 0, 0, 1, 2, 7, 15, 16, 24, 30, 31, 40, ANCHORED_AT_END };
	uint64_t seed = 3;
	unsigned matches = 0;
	for (unsigned set = 0; set < 300; set++) {
		struct anchor anchors[40];
		struct pattern patterns[COUNT_OF(anchors)];
		for (uint32_t i = 0; i < COUNT_OF(anchors); i++) {
			patterns[i] = (struct pattern){ .len = 1 << random_below(&seed, 5),
							.nocase = random_below(&seed, 2) };
			fill(&seed, patterns[i].bytes, patterns[i].len);
			anchors[i] = (struct anchor){
				patterns[i], offsets[random_below(&seed, 1 + set % COUNT_OF(offsets))], i
			};
		}
		struct pool pool = { 0 };
		struct anchored *anchored = anchored_compile(&pool, anchors, COUNT_OF(anchors));
		for (unsigned round = 0; round < 50; round++) {
			struct span input = make_input(&seed, patterns, COUNT_OF(patterns));
			uint64_t found = 0;
			anchored_lookup(anchored, input, collect, &found);
			for (size_t i = 0; i < COUNT_OF(anchors); i++) {
				matches += plainly_matches(&anchors[i], input);
				assert_true(found & BIT(i) || !plainly_matches(&anchors[i], input));
			}
			free((void *)input.data);
		}
		pool_free(&pool);
	}
	assert_true(matches > 10000);
}

static void the_rare_piece_is_chosen(void **state)
{
	assert_int_equal(rarity_best_piece(SPAN("User-Agent: qZx7Kw\r\nAccept: "), 6), 12);
	assert_true(rarity_bits(SPAN("<script>")) < rarity_bits(SPAN("qZx7")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(avx2_kernel_is_exact),
		cmocka_unit_test(portable_kernel_is_exact),
		cmocka_unit_test(hyperscan_is_exact),
		cmocka_unit_test(patterns_that_padding_resembles_are_known),
		cmocka_unit_test(search_agrees_with_its_twin),
		cmocka_unit_test(pins_match_only_in_their_place),
		cmocka_unit_test(no_pin_is_missed),
		cmocka_unit_test(the_rare_piece_is_chosen),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
