/* A slip of the hand may cost a rule, with a message. It may not change in silence what a rule tests. */
#include "keywords/program.h"
#include "rules/rig.h"

#define NEXT_RULE "drop udp any any -> any any (content:\"next\"; sid:6;)\n"

static void refuses_a_slip_and_names_it(void **state)
{
	static const char *const cases[][2] = {
		{ "(msg:\"Marker; content:\"X\"; sid:5;)",
		  "msg: the closing quote is missing before `content`" },
		{ "(msg:\"Marker\u201d; content:\"X\"; sid:5;)", "curly quotes" },
		{ "(sid:5; msg:\"Marker\u201d; dsize:5;)", "curly quotes" },
		{ "(sid:5; msg:\"Marker; ack 5;)", "msg: the closing quote is missing" },
		{ "(msg:\"Marker; dsize:5\"; sid:5;)", "the closing quote is missing before `dsize`" },
		{ "(msg:\"Marker\\\"; content:\"X\"; sid:5;)",
		  "the closing quote is missing before `content`" },
		{ "(msg:Marker\"; content:\"X\"; sid:5;)", "msg: a quote is missing" },
		{ "(msg:\"Marker\" content:\"X\"; sid:5;)", "msg: a semicolon is missing before `content`" },
		{ "(msg:\"Marker\", dsize:5; sid:5;)", "msg: text follows the closing quote" },
		{ "(content:\"C:\\\"; content:!\"X\"; sid:5;)",
		  "the closing quote is missing before `content`" },
		{ "(content:\"a\" \"b\"; sid:5;)", "a quote inside the quotes" },
		{ "(pcre:\"/a/; pcre:\"/b/\"; sid:5;)", "pcre: the closing quote is missing before `pcre`" },
		{ "(pcre:\"^a\\/b/\"; sid:5;)", "it must read \"/pattern/flags\"" },
		{ "(sid:5; pcre:\"/(a)", "pcre: the closing quote is missing" },
		{ "(reference:url,a.example/b dsize:5; sid:5;)", "a semicolon is missing before `dsize`" },
		{ "(reference:url,a.example/bdsize:5;sid:5;)", "a semicolon is missing before `dsize`" },
		{ "(metadata:a b, flow:established; sid:5;)", "a semicolon is missing before `flow`" },
		{ "(metadata:a b http.uri; content:\"X\"; sid:5;)",
		  "a semicolon is missing before `http.uri`" },
		{ "(classtype:unknown noalert; sid:5;)", "a semicolon is missing before `noalert`" },
		{ "(flowbits:isset,a, http.uri; content:\"X\"; sid:5;)", "a semicolon is missing" },
		{ "(flowbits:isset,a b; sid:5;)", "`a b` is no name" },
		{ "(base64_decode:relative offset 1; sid:5;)", "a comma is missing before `offset 1`" },
		{ "(msg:\"a\";\u00a0dsize:5; sid:5;)", "it has no-break spaces" },
		{ "(msg:\"a\"; msg:\"b\"; sid:5;)", "msg: the rule has two" },
		{ "(sid:5;) " ANY_TCP "(sid:7;)", "text follows the closing parenthesis" },
		{ "(sid:5; /* a content:\"X\"; /* b */)", "a comment lacks its */" },
		{ "(sid:5; \\", "the rule does not end" },
		{ "(sid:5;\n " ANY_TCP "(sid:7;", "the rule does not end" },
		{ "(sid:5;)\n  content:\"X\";)", "options follow the closing parenthesis" },
	};
	struct rig *rig = *state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char text[RIG_BYTES];
		snprintf(text, sizeof text, ANY_TCP "%s\n" NEXT_RULE, cases[i][0]);
		rig_load(rig, SURICATA, text);
		if (!strstr(rig->reports, cases[i][1]) || !strstr(rig->reports, "a.rules:1: sid 5: "))
			fail_msg("%s gave: %s", cases[i][0], rig->reports);
		assert_true(rig->list->count == 1 && rig->list->rules->sid == 6);
	}
}

static void keeps_what_real_rules_hold(void **state)
{
	static const char *const options[] = {
		"msg:\"a \"quoted\" word\";",
		"msg:\"5\" disk\";",
		"msg:\"a \u201cquoted\u201d word; and more\";",
		"content:\"urn:example:service:\";",
		"content:\"a\\; content:\\\"b\";",
		"pcre:\"/^[\"']?post/i\";",
		"pcre:/a:(b)/,flow:name;",
		"reference:url,example.org/a b/tag:c?id:5;",
		"reference:url,\"example.org\";",
		"metadata:policy max-detect-ips alert, tag dns_query,priority:5;",
		"flowbits: noalert; flowbits: set, bypass;",
	};
	for (size_t i = 0; i < COUNT_OF(options); i++)
		assert_non_null(rig_rule(*state, SURICATA, options[i]));
}

static void no_line_swallows_the_next_rule(void **state)
{
	static const char *const lines[] = {
		"# a comment \\\n",
		"# a comment\r",
		"var A 10.0.0.1 \\\n",
		ANY_TCP "(sid:5;) \\\n",
		ANY_TCP "(sid:5;) # a comment \\\n",
		ANY_TCP "(sid:5;) # a comment\r",
		ANY_TCP "(msg:\"a \\\ndrop of water\"; sid:5;)\n",
		"\n\xef\xbb\xbf",
	};
	struct rig *rig = *state;
	for (size_t i = 0; i < COUNT_OF(lines); i++) {
		char text[RIG_BYTES];
		snprintf(text, sizeof text, "%s" NEXT_RULE, lines[i]);
		rig_load(rig, SURICATA, text);
		assert_string_equal(rig->reports, "");
		assert_int_equal(rig->list->count, strstr(lines[i], "sid:5") ? 2 : 1);
	}
	rig_load(rig, SURICATA, ANY_TCP "(sid:5;) # \\\nvar A 10.0.0.1\nalert ip $A any -> any any (sid:6;)");
	assert_int_equal(rig->list->count, 2);
	rig_load(rig, SNORT3, "\n#begin\n" NEXT_RULE);
	assert_non_null(strstr(rig->reports, "a.rules:2: #begin has no #end"));
}

static void a_slip_does_not_change_the_dialect_of_other_rules(void **state)
{
	static const struct {
		const char *options;
		enum dialect dialect;
	} cases[] = { { "content:\"a\"; http_uri;", SURICATA },
		      { "content:\"a\"; nocase;", SURICATA },
		      { "content:\"a\"; http_uri; metadata:service http;", SNORT2 } };
	struct rig *rig = *state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char text[RIG_BYTES];
		snprintf(text, sizeof text,
			 ANY_TCP "(%s sid:1;)\n" ANY_TCP "(%s sid:2;)\n" ANY_TCP
				 "(content:\"b\", nocase; sid:3;)",
			 cases[i].options, cases[i].options);
		rig_load(rig, RIG_DIALECT_RECOGNISED, text);
		assert_true(rig->list->count == 2 && rig->list->refused == 1);
		assert_int_equal(rig->list->rules->dialect, cases[i].dialect);
	}
}

static size_t tests_of(const struct rule *rule)
{
	const struct rule_program *program = rule->program;
	size_t count = program->check_count + program->effect_count + program->state_use_count +
		       (program->threshold != NULL) + !!(rule->flags & RULE_ESTABLISHED) +
		       !!(rule->flags & RULE_NO_ALERT);
	for (unsigned i = 0; i < program->chain_count; i++)
		count +=
			program->chains[i].count + (program->chains[i].source->buffer.source == SOURCE_FIELD);
	return count;
}

/* Each mark of punctuation is left out, or another is typed in its place or before it. */
static void mutants_check(struct rig *rig, enum dialect dialect, const char *rule)
{
	static const char *const marks[] = { "", ";", "\"", "\\", ":", ",", " ", ")", "#", "\u201d" };
	char text[RIG_BYTES];
	rig_load(rig, dialect, rule);
	assert_int_equal(rig->list->count, 1);
	size_t tests = tests_of(rig->list->rules);
	for (const char *at = rule; *(at += strcspn(at, ";\":,()\\/")); at++) {
		for (size_t i = 0; i < 2 * COUNT_OF(marks); i++) {
			snprintf(text, sizeof text, "%.*s%s%s\n" NEXT_RULE, (int)(at - rule), rule,
				 marks[i / 2], at + i % 2);
			rig_load(rig, dialect, text);
			const struct rule_list *list = rig->list;
			bool has_next = list->count && list->rules->sid == 6;
			if (!has_next || list->count + list->refused != 2 ||
			    (list->count == 2 && tests_of(&list->rules[1]) < tests))
				fail_msg("this loads with less than was written: %s", text);
		}
	}
}

static void no_mutant_loads_with_fewer_tests(void **state)
{
	mutants_check(*state, SURICATA,
		      ANY_TCP
		      "(sid:5; msg:\"a\"; flow:established; reference:cve,1; content:\"b\"; classtype:c; "
		      "dsize:>1; metadata:d e; http.uri; pcre:\"/f/\"; flowbits:set,g; noalert;)");
	mutants_check(*state, SNORT2,
		      ANY_TCP
		      "(msg:\"a\";content:\"b\";reference:cve,1;ttl:5;metadata:d e;pcre:\"/f/\";sid:5;)");
	mutants_check(*state, SNORT3,
		      ANY_TCP "( rem:\"a\"; content:\"b\",nocase; http_uri; content:\"c\",fast_pattern; "
			      "flowbits:isset,d; service:http; regex:\"e\"; sid:5; )");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(refuses_a_slip_and_names_it),
		RIG_TEST(keeps_what_real_rules_hold),
		RIG_TEST(no_line_swallows_the_next_rule),
		RIG_TEST(a_slip_does_not_change_the_dialect_of_other_rules),
		RIG_TEST(no_mutant_loads_with_fewer_tests),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
