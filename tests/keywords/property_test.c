/* Random rules on random bytes: against plain backtracking, and against what the filter is promised. */
#include "keywords/regex/pattern.h"
#include "keywords/regex/regex.h"
#include "rules/rig.h"

enum { RULES = 3000, TEXTS = 40, MAX_TEXT = 20, MAX_PIECES = 4 };

struct piece {
	char bytes[3];
	bool negated, relative;
	int skip, reach; /* a reach of 0 is unbounded */
};

static void letters_fill(uint64_t *seed, char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		text[i] = "aab"[random_below(seed, 3)];
	text[len] = '\0';
}

static int piece_make(uint64_t *seed, struct piece *piece, char *out, size_t room)
{
	*piece = (struct piece){ .negated = !random_below(seed, 5), .relative = random_below(seed, 4) };
	letters_fill(seed, piece->bytes, 1 + random_below(seed, 2));
	piece->skip = (int)random_below(seed, 6) - 2 * piece->relative;
	piece->reach = random_below(seed, 3) ? 2 + (int)random_below(seed, 4) : 0;
	return snprintf(out, room, "content:%s\"%s\",%s %d,%s %d;", piece->negated ? "!" : "", piece->bytes,
			piece->relative ? "distance" : "offset", piece->skip,
			piece->relative ? "within" : "depth", piece->reach);
}

// NOLINTNEXTLINE(misc-no-recursion): the plainest way to say it
static bool plain_match(const struct piece *piece, size_t count, const char *text, int cursor)
{
	if (!count)
		return true;
	int from = piece->skip + (piece->relative ? cursor : 0), len = (int)strlen(piece->bytes);
	for (int at = from < 0 ? 0 : from; at + len <= (int)strlen(text); at++) {
		if ((piece->reach && at + len > from + piece->reach) ||
		    memcmp(text + at, piece->bytes, len) != 0)
			continue;
		if (piece->negated)
			return false;
		if (plain_match(piece + 1, count - 1, text, at + len))
			return true;
	}
	return piece->negated && plain_match(piece + 1, count - 1, text, cursor);
}

static enum outcome match_prefix(struct rig *rig, const char *text, size_t len, enum view_end end)
{
	rig->payload = (struct view){ { (const uint8_t *)text, len }, 0, end };
	return match_rule(rig->list->rules, &rig->match);
}

static void backtracking_equals_the_plain_search(void **state)
{
	uint64_t seed = 1;
	for (int round = 0; round < RULES; round++) {
		struct piece pieces[MAX_PIECES];
		char options[RIG_BYTES / 2], text[MAX_TEXT + 1];
		size_t count = 1 + random_below(&seed, MAX_PIECES), used = 0;
		for (size_t i = 0; i < count; i++)
			used += piece_make(&seed, &pieces[i], options + used, sizeof options - used);
		rig_rule(*state, SNORT3, options);
		for (int i = 0; i < TEXTS; i++) {
			letters_fill(&seed, text, random_below(&seed, MAX_TEXT));
			if ((match_prefix(*state, text, strlen(text), VIEW_COMPLETE) == YES) !=
			    plain_match(pieces, count, text, 0))
				fail_msg("%s on %s", options, text);
		}
	}
}

static int pcre_make(uint64_t *seed, char *out, size_t room)
{
	static const char *const parts[] = {
		"a",	 "aa",	   "ab",    "aab",  "\\x61", "b?",	"a+",
		"a{2}",	 "b{0,1}", ".",	    "[ab]", "[]a]",  "(a|bb)",	"(ab)*",
		"(?!b)", "(?<=a)", "(?i)A", "|",    "$",     "\\x{62}", "\\142"
	};
	int used = snprintf(out, room, "pcre:%s\"/%s", random_below(seed, 6) ? "" : "!",
			    random_below(seed, 3) ? "" : "^");
	for (unsigned count = 1 + random_below(seed, 5); count; count--)
		used += snprintf(out + used, room - used, "%s", parts[random_below(seed, COUNT_OF(parts))]);
	return used + snprintf(out + used, room - used, "/%s\";", random_below(seed, 2) ? "R" : "");
}

static void options_make(uint64_t *seed, char *out, size_t room)
{
	static const char *const others[] = {
		"isdataat:2,relative;",
		"isdataat:!0,relative;",
		"bufferlen:<9;",
		"bufferlen:4;",
		"byte_test:1,=,97,1,relative;",
		"byte_jump:1,0,relative,bitmask 3;",
		"byte_extract:1,0,v,relative,bitmask 3; content:\"b\",distance v,within 2;"
	};
	struct piece piece;
	size_t used = 0;
	for (unsigned count = 1 + random_below(seed, 3); count; count--) {
		unsigned kind = random_below(seed, 3);
		if (kind == 0)
			used += piece_make(seed, &piece, out + used, room - used);
		else if (kind == 1)
			used += pcre_make(seed, out + used, room - used);
		else
			used += snprintf(out + used, room - used, "%s",
					 others[random_below(seed, COUNT_OF(others))]);
	}
}

/* The end of the literal's last occurrence where it claims to be, or 0. */
static size_t literal_end(const struct literal *literal, const char *text)
{
	size_t len = strlen(text), end = 0;
	for (size_t at = literal->first; at <= literal->last && at + literal->len <= len; at++) {
		struct span found = { (const uint8_t *)text + at, literal->len },
			    bytes = { literal->bytes, literal->len };
		if ((literal->nocase ? span_equal_nocase(found, bytes) : span_equal(found, bytes)) &&
		    (!literal->at_end || at + literal->len == len))
			end = at + literal->len;
	}
	return end;
}

static void promises_check(struct rig *rig, const char *text, size_t cut)
{
	const struct rule *rule = rig->list->rules;
	bool matches = match_prefix(rig, text, strlen(text), VIEW_COMPLETE) == YES;
	size_t last_end = 0;
	for (size_t i = 0; matches && i < rule->literal_count; i++) {
		size_t end = literal_end(&rule->literals[i], text);
		if (!end)
			fail_msg("%s matches %s without literal %zu", rule->text, text, i);
		last_end = max_u64(last_end, end);
	}
	enum outcome early = match_prefix(rig, text, cut, VIEW_OPEN);
	if (matches ? early == NO && last_end <= cut : early == YES)
		fail_msg("%s on %s was decided wrongly after %zu bytes", rule->text, text, cut);
	if (!matches && !(rule->flags & RULE_END_SENSITIVE) &&
	    match_prefix(rig, text, cut, VIEW_COMPLETE) == YES)
		fail_msg("%s on %s was undone after %zu bytes", rule->text, text, cut);
}

static void literals_and_early_outcomes_hold(void **state)
{
	uint64_t seed = 2;
	for (int round = 0; round < RULES; round++) {
		char options[RIG_BYTES / 2], text[MAX_TEXT + 1];
		options_make(&seed, options, sizeof options);
		rig_rule(*state, SNORT3, options);
		for (int i = 0; i < TEXTS; i++) {
			size_t len = random_below(&seed, MAX_TEXT);
			letters_fill(&seed, text, len);
			promises_check(*state, text, random_below(&seed, len + 1));
		}
	}
}

/* Within a group, a pattern has no lead or tail to be searched for first, so that form is the plain twin. */
static void a_lead_or_a_tail_changes_no_result(void **state)
{
	static const char *const parts[] = { "a",    "b",      "a",	"b",	 "aba",	 "a?",	"b+",
					     "a*+",  ".",      ".*",	".+?",	 "[ab]", "\\w", "(a|bb)",
					     "(.*)", "(a)\\1", "(?i)B", "(?!b)", "\\b",	 "|",	"$" };
	uint64_t seed = 3;
	static const char *const starts[] = { "a.*", "a.*", "aab", "^aba", "ba" };
	unsigned tails = 0, leads = 0;
	for (int round = 0; round < RULES; round++) {
		char pattern[RIG_BYTES / 4], options[2][RIG_BYTES / 2], texts[TEXTS][MAX_TEXT + 1];
		snprintf(pattern, sizeof pattern, "%s", starts[round % COUNT_OF(starts)]);
		for (size_t count = 1 + random_below(&seed, 6), used = strlen(pattern); count; count--)
			used += snprintf(pattern + used, sizeof pattern - used, "%s",
					 parts[random_below(&seed, COUNT_OF(parts))]);
		struct pattern_facts facts;
		pattern_study(pattern, REGEX_MULTILINE, &facts);
		tails += facts.tail.len > 0;
		leads += facts.lead.len > 0;
		snprintf(options[0], sizeof options[0], "pcre:\"/%s/m\"; content:\"b\",within 1;", pattern);
		snprintf(options[1], sizeof options[1], "pcre:\"/(?:%s)/m\"; content:\"b\",within 1;",
			 pattern);
		enum outcome outcomes[2][TEXTS];
		for (int i = 0; i < TEXTS; i++) {
			letters_fill(&seed, texts[i], 1 + random_below(&seed, MAX_TEXT));
			texts[i][random_below(&seed, strlen(texts[i]))] = '\n';
		}
		for (int form = 0; form < 2; form++) {
			rig_rule(*state, SNORT3, options[form]);
			for (int i = 0; i < TEXTS; i++)
				outcomes[form][i] =
					match_prefix(*state, texts[i], strlen(texts[i]), VIEW_COMPLETE);
		}
		assert_memory_equal(outcomes[0], outcomes[1], sizeof outcomes[0]);
	}
	assert_true(tails > RULES / 100 && leads > RULES / 10);
}

/* A \K, even in a comment, keeps an expression from using what earlier cursors have shown. */
static void what_a_relative_expression_remembers_changes_no_result(void **state)
{
	static const char *const parts[] = { "a", "b", "a?", "b+", ".*", "[ab]", "(a|bb)", "(?!b)", "$" };
	static const char *const rests[] = { "", "content:\"b\",within 1;", "content:\"ab\",distance 1;" };
	uint64_t seed = 4;
	for (int round = 0; round < RULES; round++) {
		char pattern[RIG_BYTES / 4] = "", options[RIG_BYTES / 2], texts[TEXTS][MAX_TEXT + 1];
		for (size_t count = 1 + random_below(&seed, 4), used = 0; count; count--)
			used += snprintf(pattern + used, sizeof pattern - used, "%s",
					 parts[random_below(&seed, COUNT_OF(parts))]);
		for (int i = 0; i < TEXTS; i++)
			letters_fill(&seed, texts[i], random_below(&seed, MAX_TEXT));
		enum outcome outcomes[2][TEXTS];
		for (int form = 0; form < 2; form++) {
			snprintf(options, sizeof options, "content:\"a\"; pcre:%s\"/%s(?#%s)/R\"; %s",
				 round % 2 ? "!" : "", pattern, form ? "\\K" : "K",
				 rests[round % COUNT_OF(rests)]);
			rig_rule(*state, SNORT3, options);
			for (int i = 0; i < TEXTS; i++)
				outcomes[form][i] = match_prefix(*state, texts[i], strlen(texts[i]),
								 i % (VIEW_PAUSED + 1));
		}
		assert_memory_equal(outcomes[0], outcomes[1], sizeof outcomes[0]);
	}
}

static void literals_are_as_tight_as_they_can_be(void **state)
{
	const struct rule *rule = rig_rule(*state, SNORT3,
					   "content:\"ab\",offset 2,depth 4; content:\"c\",distance 1,within "
					   "3; pcre:\"/x+hello?\\d/i\";");
	const struct literal *literal = rule->literals;
	assert_int_equal(rule->literal_count, 3);
	assert_true(literal[0].first == 2 && literal[0].last == 4 && literal[1].first == 5 &&
		    literal[1].last == 9);
	assert_true(literal[2].nocase && literal[2].len == 4 && literal[2].last == LITERAL_ANYWHERE);
	assert_int_equal(rule->flags, RULE_PAYLOAD | RULE_ANCHORED);
	literal = rig_rule(*state, SURICATA, "dns.query; bsize:3; content:\"abc\";")->literals;
	assert_true(literal->last == 0 && literal->at_end);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(backtracking_equals_the_plain_search),
		RIG_TEST(literals_and_early_outcomes_hold),
		RIG_TEST(a_lead_or_a_tail_changes_no_result),
		RIG_TEST(what_a_relative_expression_remembers_changes_no_result),
		RIG_TEST(literals_are_as_tight_as_they_can_be),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
