#include <netinet/in.h>
#include <pthread.h>

#include "rules/rig.h"
#include "verdict/threshold.h"

enum { SECOND = 1000000, THREADS = 4, HOSTS = 500, ROUNDS = 20 };

static bool apply(struct rig *rig, enum dialect dialect, const char *options)
{
	return match_apply(rig_rule(rig, dialect, options), &rig->match);
}

static void flowbits(void **state)
{
	struct rig *rig = *state;
	assert_true(
		apply(rig, SURICATA, "flowbits:set,a; flowint:n,+,5; flowbits:toggle,b; flowbits:toggle,b;"));
	assert_false(apply(rig, SURICATA, "flowbits:set,a; flowbits:unset,c;"));
	assert_true(flowvars_has(rig->flowvars, rig_rule(rig, SNORT3, "flowbits:isset,a;")->needs_bit));
	EXPECT(rig,
	       { SURICATA, "flowbits:isset,b|a; flowbits:isnotset,a|b; flowint:n,==,5; flowint:m,notset;",
		 YES },
	       { SNORT3, "flowbits:isnotset,a|b;", OUTCOME_STATE },
	       { SNORT3, "flowbits:isset,a&b;", OUTCOME_STATE },
	       { SURICATA, "flowint:m,<,5;", OUTCOME_STATE }, { SURICATA, "flowint:n,>,n;", OUTCOME_STATE });

	rig_load(rig, SNORT2,
		 ANY_TCP "(flowbits:set,x&y,g; sid:1;)\n" ANY_TCP "(flowbits:setx,z,g; sid:2;)\n" ANY_TCP
			 "(flowbits:isset,any,g; sid:3;)");
	const uint32_t *bits;
	assert_int_equal(match_rule(&rig->list->rules[2], &rig->match), OUTCOME_STATE);
	match_apply(&rig->list->rules[0], &rig->match);
	assert_int_equal(flowvars_bits(rig->flowvars, &bits), 3);
	match_apply(&rig->list->rules[1], &rig->match);
	assert_int_equal(flowvars_bits(rig->flowvars, &bits), 2);
	assert_int_equal(match_rule(&rig->list->rules[2], &rig->match), YES);
}

static void marks_are_bounded(void **state)
{
	struct rig *rig = *state;
	for (int i = 0; i <= 1024; i++) {
		char options[64];
		snprintf(options, sizeof options, i % 2 ? "flowbits:set,b%d;" : "flowint:n%d,=,7;", i);
		assert_int_equal(apply(rig, SURICATA, options), i < 1024);
	}
	assert_int_equal(counter_read(&rig->counters, COUNTER_match_marks_no_room), 1);
	EXPECT(rig, { SURICATA, "flowbits:isset,b1; flowbits:isset,b1023; flowint:n0,==,7;", YES });
}

static void xbits(void **state)
{
	struct rig *rig = *state;
	apply(rig, SURICATA, "xbits:set,p,track ip_pair,expire: 10; hostbits:set,h,src;");
	rig->match.source = 2;
	rig->match.destination = 1;
	EXPECT(rig, { SURICATA,
		      "xbits:isset,p,track ip_pair; xbits:isset,h,track ip_dst; hostbits:isnotset,h;", YES });
	rig->match.time_us = UINT64_C(11) * SECOND;
	apply(rig, SURICATA, "hostbits:toggle,h,dst;");
	EXPECT(rig, { SURICATA, "xbits:isset,p,track ip_pair;", OUTCOME_STATE },
	       { SURICATA, "hostbits:isset,h,dst;", OUTCOME_STATE });
}

static void flows(void **state)
{
	struct rig *rig = *state;
	rig->flow.ip_proto = IPPROTO_TCP;
	rig->flow.stream.side[TO_SERVER].window.end = 45;
	rig->match.time_us = UINT64_C(3) * SECOND;
	EXPECT(rig,
	       { SURICATA, "stream_size:client,=,46; stream_size:either,<,2; flow.age:3; flow:no_frag;",
		 YES },
	       { SNORT3, "stream_size:46,to_server;", YES }, { SNORT3, "stream_size:>1,both;", NO },
	       { SURICATA, "app-layer-protocol:!tls;", NO },
	       { SURICATA, "app-layer-protocol:unknown;", YES });
	rig->flow.packets[TO_CLIENT] = 3;
	rig->flow.bytes[TO_SERVER] = 2000;
	EXPECT(rig, { SURICATA, "flow.pkts:toclient,3; flow.pkts_toserver:0; flow.bytes:either,>1kb;", YES },
	       { SURICATA, "flow.bytes_toclient:>0;", NO });
	rig->flow.service = __builtin_ctzll(protocol_named("dns"));
	EXPECT(rig, { SURICATA, "app-layer-protocol:!tls; app-layer-protocol:dns,final;", YES },
	       { SURICATA, "app-layer-protocol:unknown;", NO });
}

/* One match a second: F fires, q is quiet, . is below. */
static void thresholds(void **state)
{
	static const char *const cases[][2] = {
		{ "threshold:type limit,track by_src,count 2,seconds 4;", "FFqqqFF" },
		{ "threshold:type threshold,track by_dst,count 2,seconds 4;", ".F.F..F" },
		{ "threshold:type both,track by_both,count 2,seconds 4;", ".Fqqq.F" },
		{ "threshold:type backoff,track by_flow,count 2,multiplier 2;", ".FqFqqqFq" },
		{ "detection_filter:track by_rule,count 2,seconds 4;", "..FFF.." },
	};
	struct rig *rig = *state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const struct rule *rule = rig_rule(rig, SURICATA, cases[i][0]);
		enum action action = rule->action;
		for (const char *expected = cases[i][1]; *expected; expected++, rig->match.time_us += SECOND)
			assert_int_equal("Fq."[match_threshold(rule, &rig->match, &action)], *expected);
	}
}

struct racer {
	struct rig *rig;
	struct counters counters;
	unsigned fired;
};

static void *race(void *argument)
{
	struct racer *racer = argument;
	struct match match = { match_worker_create(&settings_default, racer->rig->shared, NULL,
						   &racer->counters) };
	enum action action = ACTION_ALERT;
	for (unsigned i = 0; i < HOSTS * ROUNDS; i++) {
		match.source = i % HOSTS;
		racer->fired += match_threshold(racer->rig->list->rules, &match, &action) == THRESHOLD_FIRE;
	}
	match_worker_destroy(match.worker);
	return NULL;
}

static void counts_are_exact_across_workers(void **state)
{
	static struct racer racers[THREADS];
	pthread_t threads[THREADS];
	unsigned fired = 0;
	rig_rule(*state, SURICATA, "threshold:type threshold,track by_src,count 4,seconds 9;");
	for (int i = 0; i < THREADS; i++) {
		racers[i].rig = *state;
		assert_int_equal(pthread_create(&threads[i], NULL, race, &racers[i]), 0);
	}
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		fired += racers[i].fired;
	}
	assert_int_equal(fired, THREADS * HOSTS * ROUNDS / 4);
}

static void a_full_table_evicts_and_counts(void **state)
{
	struct rig *rig = *state;
	const struct rule *rule =
		rig_rule(rig, SURICATA, "threshold:type limit,track by_src,count 1,seconds 9;");
	enum action action = rule->action;
	uint64_t hosts = 2 * settings_default.match_table_entries;
	for (rig->match.source = 0; rig->match.source < hosts; rig->match.source++)
		assert_int_equal(match_threshold(rule, &rig->match, &action), THRESHOLD_FIRE);
	assert_in_range(counter_read(&rig->counters, COUNTER_match_table_evicted), hosts / 2, hosts * 3 / 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(flowbits),
		RIG_TEST(marks_are_bounded),
		RIG_TEST(xbits),
		RIG_TEST(flows),
		RIG_TEST(thresholds),
		RIG_TEST(counts_are_exact_across_workers),
		RIG_TEST(a_full_table_evicts_and_counts),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
