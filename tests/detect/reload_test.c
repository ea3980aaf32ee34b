/* What a flow keeps when the rule set changes under it. */
#include <netinet/in.h>

#include "base/syntax.h"
#include "detect/rig.h"
#include "rules/load.h"

#define RULE(action, options) action " tcp any any -> any any (" options ")\n"
#define HALVES "content:\"the first half\"; fast_pattern; content:\"end\"; distance:0; sid:1;"
#define OTHER RULE("drop", "content:\"elsewhere\"; sid:9;")

static void switch_to(struct rig *rig, const char *rules)
{
	struct error error;
	struct rule_loader *loader = rule_loader_create(NULL, NULL);
	rule_loader_text(loader, "rules", span_of(rules));
	struct ruleset *ruleset = ruleset_compile_after(rule_loader_finish(loader), rig->ruleset, false,
							&rig->settings, &error);
	assert_non_null(ruleset);
	assert_int_equal(ruleset_rules(ruleset)->refused, 0);
	struct worker_rules *worker_rules = worker_rules_create(ruleset);
	engine_swap_rules(rig->engine, worker_rules);
	worker_rules_destroy(worker_rules);
	ruleset_destroy(rig->ruleset);
	rig->ruleset = ruleset;
}

static void say(struct rig *rig, enum direction direction, const char *text)
{
	rig_send(rig, direction, span_of(text), strlen(text));
}

static struct rig *begin(const char *rules, const char *text)
{
	struct rig *rig = rig_create(rules, &settings_default);
	rig_connect(rig, IPPROTO_TCP, 80);
	say(rig, TO_SERVER, text);
	return rig;
}

static void test_a_half_match_outlives_reloads_that_renumber_its_rule(void **state)
{
	for (unsigned reloads = 1; reloads <= 8; reloads++) {
		struct rig *rig = begin(RULE("alert", HALVES), "the first half, and a long way after it");
		for (unsigned i = 1; i < reloads; i++)
			switch_to(rig, i % 2 ? OTHER RULE("alert", HALVES) : RULE("alert", HALVES));
		switch_to(rig, OTHER RULE("drop", HALVES));
		say(rig, TO_SERVER, "the end");
		assert_int_equal(rig->alerts[1], 1);
		assert_true(rig->dropped);
		rig_destroy(rig);
	}
}

static void test_a_half_match_ends_with_its_rule(void **state)
{
	struct rig *rig = begin(RULE("alert", HALVES), "the first half");
	switch_to(rig, RULE("alert", "content:\"another half\"; content:\"end\"; sid:1;"));
	say(rig, TO_SERVER, "the end");
	assert_int_equal(rig->alerts[1], 0);
	assert_int_equal(rig->counters.value[COUNTER_detect_pending_ended], 1);
	rig_destroy(rig);
}

static void test_a_half_match_in_a_body_goes_on(void **state)
{
	struct rig *rig = begin(RULE("alert", "file.data; " HALVES), "GET / HTTP/1.1\r\nHost: h\r\n\r\n");
	say(rig, TO_CLIENT, "HTTP/1.1 200 OK\r\nContent-Length: 21\r\n\r\nthe first half");
	switch_to(rig, RULE("drop", "http.uri; content:\"/x\"; sid:9;") RULE("alert", "file.data; " HALVES));
	say(rig, TO_CLIENT, "the end");
	assert_int_equal(rig->alerts[1], 1);
	rig_destroy(rig);
}

#define SHARED_BY_THREE(buffer, text)                                                                        \
	RULE("alert", buffer "content:\"" text "\"; content:\"a\"; sid:11;")                                 \
	RULE("alert", buffer "content:\"" text "\"; content:\"b\"; sid:12;")                                 \
	RULE("alert", buffer "content:\"" text "\"; content:\"c\"; sid:13;")
#define EARLY "qzx-early-kjv-1"
#define LATE "vkq-later-xzj-2"
#define SHARING(buffer, text)                                                                                \
	RULE("drop", buffer "content:\"" EARLY "\"; content:\"" LATE "\"; sid:1;")                           \
	SHARED_BY_THREE(buffer, text)

/* A content that many rules have is a worse fast pattern, so other rules can change which is the best. */
static void test_a_half_match_outlives_a_change_of_its_best_fast_pattern(void **state)
{
	static const char *const sets[][2] = { { SHARING("", EARLY), SHARING("", LATE) },
					       { SHARING("file.data; ", EARLY),
						 SHARING("file.data; ", LATE) } };
	for (size_t i = 0; i < COUNT_OF(sets); i++) {
		for (unsigned reloads = 1; reloads <= 2; reloads++) {
			struct rig *rig = begin(sets[i][0], "GET / HTTP/1.1\r\nHost: h\r\n\r\n");
			say(rig, TO_CLIENT,
			    "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n" EARLY " and some way on");
			for (unsigned done = 0; done < reloads; done++)
				switch_to(rig, sets[i][1]);
			say(rig, TO_CLIENT, LATE);
			assert_int_equal(rig->alerts[1], 1);
			assert_true(rig->dropped);
			rig_destroy(rig);
		}
	}
}

static void test_a_connection_from_before_any_rule_is_inspected(void **state)
{
	struct rig *rig = begin("", "GET / HTTP/1.1\r\nHost: h\r\n\r\n");
	switch_to(rig, RULE("alert", "file.data; content:\"needle\"; sid:1;"));
	say(rig, TO_CLIENT, "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nneedle");
	assert_int_equal(rig->alerts[1], 1);
	rig_destroy(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_half_match_outlives_reloads_that_renumber_its_rule),
		cmocka_unit_test(test_a_half_match_ends_with_its_rule),
		cmocka_unit_test(test_a_half_match_in_a_body_goes_on),
		cmocka_unit_test(test_a_half_match_outlives_a_change_of_its_best_fast_pattern),
		cmocka_unit_test(test_a_connection_from_before_any_rule_is_inspected),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
