/* The search that does not backtrack, against PCRE2's interpreter. */
#include "keywords/regex/nfa.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>

#include "base/syntax.h"
#include "test.h"

enum { PATTERNS = 8000, TEXTS = 12, TEXT_BYTES = 10, PATTERN_BYTES = 1024, AMPLE = 1 << 24 };

#define PICK(seed, list) ((list)[random_below(seed, COUNT_OF(list))])

struct subject {
	struct nfa *nfa;
	const char *pattern;
	unsigned flags;
	pcre2_code *code;
};

static void add(char *pattern, const char *text)
{
	size_t used = strlen(pattern);
	snprintf(pattern + used, PATTERN_BYTES - used, "%s", text);
}

/* A repeated group always takes a byte. Where one need not, PCRE2 may end an equally good match elsewhere. */
// NOLINTNEXTLINE(misc-no-recursion): patterns nest
static void add_sequence(uint64_t *seed, char *pattern, unsigned depth)
{
	static const char *const bytes[] = { "a",   "a",    "b",    "b",   "A",	    ".",  "\\w",
					     "\\s", "[ab]", "[^a]", "\\n", "\\x20", "\\N" };
	static const char *const others[] = { "^",	   "$",	  "\\b",   "\\B",      "\\A",	 "\\z",
					      "\\Z",	   "\\G", "(?i)",  "(?-i)",    "(?<=a)", "(?<!b)",
					      "(?<=ab|b)", "\\1", "\\2",   "\\g{-1}",  "\\k<n>", "(?P=n)",
					      "\\R",	   " ",	  "(?#c)", "\\Qa.\\E", "(?s)",	 "(?m)",
					      "(?<!^a)",   "\\1?" };
	static const char *const counts[] = { "",   "",	   "",	    "",	      "?",    "*",
					      "+",  "??",  "*?",    "+?",     "*+",   "++",
					      "?+", "{2}", "{0,2}", "{1,3}?", "{2,}", "{1,2}+" };
	static const char *const groups[] = { "(", "(", "(?:", "(?<n>", "(?>", "(?i:", "(?|", "(?=", "(?!" };
	for (unsigned count = 1 + random_below(seed, 4); count; count--) {
		unsigned kind = random_below(seed, depth ? 8 : 6);
		if (kind < 6) {
			add(pattern, kind ? PICK(seed, bytes) : PICK(seed, others));
			add(pattern, kind ? PICK(seed, counts) : "");
			continue;
		}
		const char *group = PICK(seed, groups),
			   *times = strpbrk(group, "=!") ? "" : PICK(seed, counts);
		add(pattern, group);
		for (unsigned branches = 1 + random_below(seed, 2); branches--;
		     add(pattern, branches ? "|" : ")")) {
			add_sequence(seed, pattern, depth - 1);
			add(pattern, *times ? PICK(seed, bytes) : "");
		}
		add(pattern, times);
	}
}

static bool compile(struct subject *subject)
{
	static const uint32_t options[] = { PCRE2_CASELESS, PCRE2_DOTALL,   PCRE2_MULTILINE,
					    PCRE2_EXTENDED, PCRE2_ANCHORED, PCRE2_DOLLAR_ENDONLY,
					    PCRE2_UNGREEDY };
	uint32_t all = PCRE2_NO_AUTO_POSSESS | PCRE2_NO_START_OPTIMIZE | PCRE2_NO_DOTSTAR_ANCHOR;
	for (size_t i = 0; i < COUNT_OF(options); i++)
		all |= subject->flags & BIT(i) ? options[i] : 0;
	subject->code = pcre2_compile((PCRE2_SPTR)subject->pattern, PCRE2_ZERO_TERMINATED, all, &(int){ 0 },
				      &(PCRE2_SIZE){ 0 }, NULL);
	return subject->code;
}

static enum regex_result search_linearly(const struct subject *subject, struct regex_search *search)
{
	return nfa_search(subject->nfa, subject->pattern, subject->flags, search, &(int64_t){ AMPLE });
}

static bool backtrack(const struct subject *subject, struct regex_search *search)
{
	pcre2_match_data *data = pcre2_match_data_create(2, NULL);
	int groups = pcre2_match(subject->code, search->subject.data, search->subject.len, search->from,
				 search->is_inside ? PCRE2_NOTBOL : 0, data, NULL);
	const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(data);
	assert_true(groups >= PCRE2_ERROR_NOMATCH);
	if (groups >= 0) {
		search->start = offsets[0];
		search->end = offsets[1];
		if (groups != 1 && offsets[2] != PCRE2_UNSET)
			search->group =
				(struct span){ search->subject.data + offsets[2], offsets[3] - offsets[2] };
	}
	pcre2_match_data_free(data);
	return groups >= 0;
}

static bool are_alike(const struct regex_search *a, const struct regex_search *b)
{
	return a->start == b->start && a->end == b->end && a->group.data == b->group.data &&
	       a->group.len == b->group.len;
}

/* What is said of a buffer's first bytes must hold for all of it. `whole` is its match, or NULL. */
static void check_prefix(const struct subject *subject, struct regex_search search,
			 const struct regex_search *whole)
{
	struct regex_search soft = search, hard = search, plain = search;
	soft.mode = REGEX_SOFT;
	hard.mode = REGEX_HARD;
	enum regex_result softly = search_linearly(subject, &soft), hardly = search_linearly(subject, &hard);
	bool has_begun = whole && whole->start < search.subject.len;
	if (softly != REGEX_LIMIT && (softly == REGEX_MATCH) != backtrack(subject, &plain))
		fail_msg("/%s/%x is wrong on the first %zu bytes of '%s'", subject->pattern, subject->flags,
			 search.subject.len, search.subject.data);
	if ((has_begun && (softly == REGEX_NO || hardly == REGEX_NO)) ||
	    (hardly == REGEX_MATCH && hard.start < search.subject.len && !(whole && are_alike(&hard, whole))))
		fail_msg("/%s/%x is decided too early, after %zu bytes of '%s'", subject->pattern,
			 subject->flags, search.subject.len, search.subject.data);
}

/* Returns the result. */
static enum regex_result check(const struct subject *subject, struct regex_search search, size_t cut)
{
	struct regex_search expected = search, found = search;
	const bool matches = backtrack(subject, &expected);
	enum regex_result result = search_linearly(subject, &found);
	if (result != REGEX_LIMIT &&
	    (matches ? result != REGEX_MATCH || !are_alike(&expected, &found) : result != REGEX_NO))
		fail_msg("/%s/%x from %zu of '%s' gives %d at %zu-%zu, and not %d at %zu-%zu",
			 subject->pattern, subject->flags, search.from, search.subject.data, result,
			 found.start, found.end, matches, expected.start, expected.end);
	search.subject.len = cut;
	check_prefix(subject, search, matches ? &expected : NULL);
	return result;
}

static void it_finds_what_backtracking_finds(void **state)
{
	uint64_t seed = 1;
	unsigned results[REGEX_MATCH + 1] = { 0 };
	for (int round = 0; round < PATTERNS; round++) {
		char pattern[PATTERN_BYTES] = "";
		add_sequence(&seed, pattern, 2);
		uint64_t some_flags = random_next(&seed);
		struct subject subject = { *state, pattern,
					   some_flags & some_flags >> 8 & (2 * REGEX_UNGREEDY - 1) };
		for (int i = compile(&subject) ? TEXTS : 0; i; i--) {
			char text[TEXT_BYTES + 1] = "";
			size_t len = random_below(&seed, TEXT_BYTES + 1), cut = random_below(&seed, len + 1);
			for (size_t at = 0; at < len; at++)
				text[at] = "aaabbbA \n"[random_below(&seed, 9)];
			results[check(&subject,
				      (struct regex_search){ span_of(text), i % 4 ? 0 : cut / 2, i % 5 == 0 },
				      cut)]++;
		}
		pcre2_code_free(subject.code);
	}
	assert_true(results[REGEX_MATCH] > PATTERNS && results[REGEX_NO] > PATTERNS);
	/* A reference inside its own group, or to a name that comes later. */
	assert_true(results[REGEX_LIMIT] < results[REGEX_MATCH] / 10);
}

static void it_reads_each_way_to_write_bytes(void **state)
{
	static const char *const patterns[] = {
		"\\d",	       "\\D",	       "\\h",	      "\\H",	       "\\v",
		"\\V",	       "\\S",	       "\\W",	      "\\C",	       "\\e",
		"\\a|\\f|\\t", "\\cA|\\cz",    "\\0",	      "\\012",	       "\\101",
		"\\o{102}",    "\\x",	       "\\xe",	      "\\x{e9}",       "\\\\",
		"\\/",	       "[]a]",	       "[^]a]",	      "[a-]",	       "[-a]",
		"[%--]",       "[\\b]",	       "[\\8]",	      "[\\x00-\\x1f]", "[Z-a]",
		"[^\\W\\d]",   "[\\d-]",       "[[:alpha:]]", "[[:^upper:]]",  "[[:punct:][:cntrl:]]",
		"[[:word:]]",  "[[:xdigit:]]", "[[:ascii:]]", "[[:print:]]",   "[[:graph:]]",
		"[[:blank:]]", "[[a]",	       "{",	      "x{,2}|}",       "(?x) a # b",
		"(?^)a",       "(?n)(a)",      "\\Q*",	      "\xe9",
	};
	for (size_t i = 0; i < 2 * COUNT_OF(patterns); i++) {
		struct subject subject = { *state, patterns[i / 2], i % 2 ? REGEX_NOCASE : 0 };
		assert_true(compile(&subject));
		for (int byte = 0; byte <= UINT8_MAX; byte++)
			assert_int_not_equal(
				check(&subject, (struct regex_search){ { (uint8_t[]){ byte, 0 }, 1 } }, 0),
				REGEX_LIMIT);
		pcre2_code_free(subject.code);
	}
}

static void loops_that_may_take_nothing_end(void **state)
{
	static const char *const patterns[] = { "(?:a*)*b", "(?:|a)+", "(?:a|b?)*?c",  "(?:\\w*\\s*)+=",
						"a\\Kb",    "a{0}b",   "(a?)(?:\\1)*b" };
	static const char *const texts[] = { "", "aab", "abc", "ab ab =", "aa" };
	for (size_t i = 0; i < COUNT_OF(patterns); i++) {
		struct subject subject = { *state, patterns[i] };
		assert_true(compile(&subject));
		for (size_t j = 0; j < COUNT_OF(texts); j++)
			assert_int_not_equal(check(&subject, (struct regex_search){ span_of(texts[j]) }, 0),
					     REGEX_LIMIT);
		pcre2_code_free(subject.code);
	}
}

static void what_it_cannot_decide_it_does_not_guess(void **state)
{
	static const struct {
		const char *pattern;
		enum regex_result result;
	} cases[] = { { "(a)?(?(1)b|c)", REGEX_LIMIT }, { "a(*COMMIT)c", REGEX_LIMIT },
		      { "\\p{L}", REGEX_LIMIT },	{ "(a)(?1)b", REGEX_LIMIT },
		      { "(a)(?1)c", REGEX_NO },		{ "(?:a{999}){99}", REGEX_LIMIT } };
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_int_equal(search_linearly(&(struct subject){ *state, cases[i].pattern },
						 &(struct regex_search){ SPAN("ab") }),
				 cases[i].result);
}

static int64_t work_on(struct nfa *nfa, const char *pattern, size_t len, int64_t budget,
		       enum regex_result result)
{
	static uint8_t words[65536];
	int64_t left = budget;
	for (size_t i = 0; i < len; i++)
		words[i] = i % 7 ? 'w' : ' ';
	assert_int_equal(nfa_search(nfa, pattern, 0, &(struct regex_search){ { words, len } }, &left),
			 result);
	return budget - left;
}

static void work_is_linear_and_bounded(void **state)
{
	static const char *const patterns[] = { "(?:\\w+\\s?)+=", "(.*w){9}x", "(?:(?!x).)*x", "[^x]*+x",
						"(\\w+) .*\\1=" };
	for (size_t i = 0; i < COUNT_OF(patterns); i++) {
		int64_t half = work_on(*state, patterns[i], 32768, AMPLE, REGEX_NO);
		assert_in_range(work_on(*state, patterns[i], 65536, AMPLE, REGEX_NO), half,
				2 * half + half / 100);
		assert_in_range(work_on(*state, patterns[i], 65536, half, REGEX_LIMIT), half,
				half + PATTERN_BYTES);
	}
}

static int set_up(void **state)
{
	*state = nfa_create();
	return 0;
}

static int tear_down(void **state)
{
	nfa_destroy(*state);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_finds_what_backtracking_finds),
		cmocka_unit_test(it_reads_each_way_to_write_bytes),
		cmocka_unit_test(loops_that_may_take_nothing_end),
		cmocka_unit_test(what_it_cannot_decide_it_does_not_guess),
		cmocka_unit_test(work_is_linear_and_bounded),
	};
	return cmocka_run_group_tests(tests, set_up, tear_down);
}
