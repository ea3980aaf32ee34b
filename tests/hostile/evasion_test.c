/*
 * No way round: what a receiver assembles from forwarded frames never holds a whole match of a drop rule. No
 * harm: the harmless twin of each conversation arrives whole.
 *
 * WEIR_ROUNDS sets the number of conversations, and WEIR_FIRST_ROUND the seed of the first.
 */
#include <inttypes.h>

#include "base/heap.h"
#include "hostile/talk.h"
#include "policy/circuit.h"

enum { ROUNDS = 2000, CONTROL_ROUNDS = 300, FLOWS = 64, DIALECT_COUNT = COUNT_OF(story_rules) };

static struct story attack, twin;
static struct talk talk;

struct counts {
	uint64_t rounds, blocked, twins_whole;
};

static uint64_t number_from(const char *variable, uint64_t preset)
{
	const char *text = getenv(variable);
	return text ? strtoull(text, NULL, 10) : preset;
}

static bool attack_arrives(uint64_t round)
{
	bool arrived = false;
	talk.seed = ~round;
	talk.story = &attack;
	talk.decoy = &twin;
	talk_run(&talk);
	for (enum direction direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
		size_t mark = attack.said[direction].mark;
		arrived |= (mark && talk_delivered(&talk, direction, mark)) ||
			   receiver_has_read(&talk.receivers[direction], SPAN(STORY_RAW_ATTACK));
	}
	return arrived;
}

static bool twin_arrives(uint64_t round)
{
	talk.seed = ~round;
	talk.story = &twin;
	talk.decoy = NULL;
	talk_run(&talk);
	return talk_delivered(&talk, TO_SERVER, twin.said[TO_SERVER].len) &&
	       talk_delivered(&talk, TO_CLIENT, twin.said[TO_CLIENT].len);
}

static bool report(bool is_fault, uint64_t round, const char *what)
{
	if (is_fault)
		print_error("round %" PRIu64 " (%s): %s\n", round, attack.plot, what);
	return is_fault;
}

static bool round_fails(struct gate *gate, uint64_t round, struct counts *counts)
{
	bool may_refuse = gate->settings.worker_memory;
	bool failed = report(attack_arrives(round), round, "the attack arrived");
	failed |= report(talk.leaked_after_block, round, "bytes followed the block");
	counts->blocked += talk.is_blocked;

	uint64_t drops = gate->dropped;
	bool is_whole = twin_arrives(round);
	counts->twins_whole += is_whole;
	failed |= report(talk.is_blocked, round, "a rule blocked the twin");
	return failed | report(!may_refuse && (!is_whole || gate->dropped > drops + talk.spare_fragments),
			       round, "the twin was harmed");
}

/* The story's rules only alert here, behind other nodes, and a further node makes the drop. */
static struct policy *graph_around(const char *rules)
{
	char *yaml;
	size_t len;
	FILE *out = heap_stream(&yaml, &len);
	fputs("policy:\n"
	      " initial: [{filter: 'greater 200', id: 1}, {id: 2}]\n"
	      " nodes:\n"
	      " - {id: 1, rules: 'pass ip any any -> any any (sid:1;)', match: 3, mismatch: 3}\n"
	      " - {id: 2, fields: {http.uri: 8}, match: 3, mismatch: 3}\n"
	      " - {id: 4, filter: tcp, match: drop, mismatch: out}\n"
	      " - {id: 3, match: 4, mismatch: out, rules: [",
	      out);
	for (const char *rule = rules; *rule; rule = strchr(rule, '\n') + 1) {
		rule += strlen("drop");
		fprintf(out, "'alert%.*s',", (int)strcspn(rule, "\n"), rule);
	}
	fputs("]}\n", out);
	fclose(out);
	struct policy *policy = circuit_parse(yaml);
	free(yaml);
	return policy;
}

static struct counts check_rounds(struct settings settings, bool is_crowded, bool has_graph, uint64_t first,
				  uint64_t rounds)
{
	struct counts counts = { rounds };
	uint64_t failures = 0;
	settings.flow_capacity = min_u64(settings.flow_capacity, FLOWS);
	talk.is_crowded = is_crowded;
	for (unsigned dialect = 0; dialect < DIALECT_COUNT; dialect++) {
		struct policy *policy = has_graph ? graph_around(story_rules[dialect]) : NULL;
		struct ruleset *ruleset = policy ? circuit_compile(policy, &settings)
						 : gate_compile(story_rules[dialect], &settings);
		talk.gate = gate_create(ruleset, &settings, true);
		if (policy)
			gate_use_policy(talk.gate, policy);
		for (uint64_t round = first; round < first + counts.rounds; round++) {
			if (round % DIALECT_COUNT != dialect)
				continue;
			story_write(&attack, round, true);
			story_write(&twin, round, false);
			failures += round_fails(talk.gate, round, &counts);
		}
		gate_destroy(talk.gate);
		ruleset_destroy(ruleset);
		policy_destroy(policy);
	}
	print_message("%" PRIu64 " attacks, %" PRIu64 " of them blocked by a rule; %" PRIu64
		      " twins arrived whole\n",
		      counts.rounds, counts.blocked, counts.twins_whole);
	assert_int_equal(failures, 0);
	return counts;
}

static struct counts check_property(struct settings settings, bool is_crowded, bool has_graph)
{
	return check_rounds(settings, is_crowded, has_graph, number_from("WEIR_FIRST_ROUND", 0),
			    number_from("WEIR_ROUNDS", ROUNDS));
}

/* The other attacks stall on a conflict, or lose to their own decoy. */
static void with_default_limits(void **state)
{
	struct counts counts = check_property(settings_default, false, false);
	assert_true(counts.blocked >= counts.rounds / 2);
}

static void with_tiny_limits_and_uninspected_dropped(void **state)
{
	struct counts counts = check_property(gate_tiny_settings(), true, false);
	assert_true(counts.blocked >= counts.rounds / 4 && counts.twins_whole >= counts.rounds / 4);
}

static void with_tiny_limits_and_the_default_for_them(void **state)
{
	struct settings settings = gate_tiny_settings();
	settings.uninspected = UNINSPECTED_AUTO;
	settings.stream_unacked = settings_default.stream_unacked;
	struct counts counts = check_property(settings, true, false);
	assert_true(counts.blocked >= counts.rounds / 8 && counts.twins_whole >= counts.rounds / 8);
}

/* In these rounds, making room for a body's second content forgets its first. */
static void a_window_that_its_own_segment_shrinks_is_not_trusted(void **state)
{
	check_rounds(gate_tiny_settings(), true, false, 31678, 1);
	check_rounds(gate_tiny_settings(), true, false, 32800, 1);
}

static void through_a_policy_graph(void **state)
{
	struct counts counts = check_property(settings_default, false, true);
	assert_true(counts.blocked >= counts.rounds / 2);
	counts = check_property(gate_tiny_settings(), true, true);
	assert_true(counts.blocked >= counts.rounds / 4);
}

/* Shows that the property can fail. */
static void without_the_rules_most_attacks_arrive(void **state)
{
	struct ruleset *ruleset = gate_compile("", &settings_default);
	unsigned arrived = 0;
	talk.gate = gate_create(ruleset, &settings_default, true);
	talk.is_crowded = false;
	for (uint64_t round = 0; round < CONTROL_ROUNDS; round++) {
		story_write(&attack, round, true);
		story_write(&twin, round, false);
		arrived += attack_arrives(round);
	}
	assert_in_range(arrived, CONTROL_ROUNDS / 2, CONTROL_ROUNDS);
	gate_destroy(talk.gate);
	ruleset_destroy(ruleset);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(with_default_limits),
		cmocka_unit_test(with_tiny_limits_and_uninspected_dropped),
		cmocka_unit_test(with_tiny_limits_and_the_default_for_them),
		cmocka_unit_test(a_window_that_its_own_segment_shrinks_is_not_trusted),
		cmocka_unit_test(through_a_policy_graph),
		cmocka_unit_test(without_the_rules_most_attacks_arrive),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
