/* Dear flows give way, and faults that generated traffic found stay mended. */
#include "hostile/worst_cases.h"
#include "test.h"

enum { CLIENT_PORT = 40000, OTHER_PORT = 7000, SIP_PORT = 5060, READING_NS = 50000, SMALL_CASE = 20000 };
enum { TRICKLE_BYTES = 200 };

static const char rules[] =
	"drop tcp any any -> any any (content:\"pin=\"; pcre:\"/^[a-z]*[0-9]/R\"; sid:1;)";

/* Each reading finds that the same time has passed. */
static uint64_t slow_clock_ns(void)
{
	static uint64_t now_ns;
	return now_ns += READING_NS;
}

static struct connection connect_to(struct gate *gate, uint32_t client)
{
	struct connection connection = {
		client, { CLIENT_PORT, OTHER_PORT }, .send = forge_to_gate, .user = gate
	};
	forge_open(&connection);
	return connection;
}

/* Keeps a rule undecided, a byte at a time, while another flow sends an attack. */
static struct gate trickle(unsigned uninspected, bool has_spare_time)
{
	struct settings settings = settings_default;
	settings.effort_reserve_ms = 1;
	settings.uninspected = uninspected;
	struct ruleset *ruleset = gate_compile(rules, &settings);
	struct gate *gate = gate_create_live(ruleset, &settings, slow_clock_ns);
	struct connection greedy = connect_to(gate, 1), modest = connect_to(gate, 2);
	forge_say(&greedy, TO_SERVER, SPAN("pin="), FORGE_MSS);
	for (unsigned i = 0; i < TRICKLE_BYTES; i++) {
		forge_say(&greedy, TO_SERVER, SPAN("a"), 1);
		if (has_spare_time)
			engine_rest(gate->engine);
	}
	forge_say(&modest, TO_SERVER, SPAN("pin=1"), FORGE_MSS);
	struct gate result = *gate;
	gate_destroy(gate);
	ruleset_destroy(ruleset);
	return result;
}

static void a_busy_worker_skips_the_greedy_flow_alone(void **state)
{
	struct gate gate = trickle(UNINSPECTED_PASS, false);
	assert_in_range(gate.counters.value[COUNTER_uninspected_effort], TRICKLE_BYTES / 2,
			2 * TRICKLE_BYTES);
	assert_int_equal(gate.drops[DROP_uninspected], 0);
	assert_int_equal(gate.drops[DROP_rule], 1);
}

static void or_blocks_it(void **state)
{
	struct gate gate = trickle(UNINSPECTED_DROP, false);
	assert_int_equal(gate.drops[DROP_uninspected], 1);
	assert_int_equal(gate.drops[DROP_rule], 1);
}

/* It sends each byte until it is forwarded, as TCP would, and ends with one that completes the match. */
static void by_default_it_is_paced_and_its_match_is_found(void **state)
{
	enum { RESEND_US = 200000 };
	struct settings settings = settings_default;
	settings.effort_reserve_ms = 0;
	struct ruleset *ruleset = gate_compile(rules, &settings);
	struct gate *gate = gate_create_live(ruleset, &settings, slow_clock_ns);
	struct connection greedy = connect_to(gate, 1), modest = connect_to(gate, 2);
	forge_say(&greedy, TO_SERVER, SPAN("pin="), FORGE_MSS);
	for (unsigned i = 0; i <= TRICKLE_BYTES; i++) {
		struct segment segment =
			forge_next(&greedy, TO_SERVER, i < TRICKLE_BYTES ? SPAN("a") : SPAN("1"));
		for (uint64_t paced = UINT64_MAX; paced != gate->drops[DROP_paced];) {
			gate->now_us += paced == UINT64_MAX ? 0 : RESEND_US;
			paced = gate->drops[DROP_paced];
			forge_send(&greedy, &segment);
		}
		greedy.seq[TO_SERVER]++;
		uint64_t dropped = gate->dropped;
		forge_say(&modest, TO_SERVER, SPAN("hello"), FORGE_MSS);
		assert_int_equal(gate->dropped, dropped);
	}
	assert_true(gate->drops[DROP_paced] >= TRICKLE_BYTES / 4);
	assert_int_equal(gate->drops[DROP_rule], 1);
	assert_int_equal(gate->counters.value[COUNTER_uninspected], 0);
	gate_destroy(gate);
	ruleset_destroy(ruleset);
}

static void a_worker_with_time_to_spare_skips_nothing(void **state)
{
	assert_int_equal(trickle(UNINSPECTED_PASS, true).counters.value[COUNTER_uninspected], 0);
}

/* Each `pin=` is a search of its own, and the last one would keep the rule undecided until the flow ends. */
static void cuts_bait_short(uint32_t hole)
{
	struct settings settings = settings_default;
	settings.effort_reserve_ms = 0;
	settings.uninspected = UNINSPECTED_PASS;
	struct ruleset *ruleset = gate_compile(rules, &settings);
	struct gate *gate = gate_create_live(ruleset, &settings, slow_clock_ns);
	struct connection greedy = connect_to(gate, 1);
	uint8_t bait[FORGE_MSS];
	for (size_t at = 0; at < sizeof bait; at++)
		bait[at] = (uint8_t) "pin="[at % strlen("pin=")];
	greedy.seq[TO_SERVER] += hole;
	struct segment segment = forge_next(&greedy, TO_SERVER, (struct span){ bait, sizeof bait });
	if (hole) /* an ACK would close it */
		forge_send(&greedy, &segment);
	else
		forge_say(&greedy, TO_SERVER, (struct span){ bait, sizeof bait }, FORGE_MSS);
	assert_int_equal(gate->counters.value[COUNTER_detect_evaluated], !hole);
	gate_drain(gate);
	assert_int_equal(gate->counters.value[COUNTER_uninspected_effort], 1);
	assert_int_equal(gate->counters.value[COUNTER_uninspected_budget], 0);
	assert_int_equal(gate->counters.value[COUNTER_detect_evaluated], 1);
	gate_destroy(gate);
	ruleset_destroy(ruleset);
}

static void one_dear_evaluation_is_cut_short_for_good(void **state)
{
	cuts_bait_short(0);
}

static void so_is_one_that_waits_for_the_end_of_its_flow(void **state)
{
	cuts_bait_short(1);
}

/* The gate requires that every frame is accounted for, and that all memory comes back. */
static void no_worst_case_keeps_a_frame_or_memory(void **state)
{
	struct ruleset *ruleset = gate_compile(worst_case_rules, &settings_default);
	struct settings settings = gate_tiny_settings();
	for (size_t i = 0; i < worst_case_count; i++) {
		struct gate *gate = gate_create_live(ruleset, &settings, slow_clock_ns);
		struct reel reel = { 0 };
		worst_case_record(&worst_cases[i], ruleset_rules(ruleset), SMALL_CASE, &reel);
		for (size_t at = 0; at < reel.count; at++)
			gate_send(gate, reel.frames[at]);
		gate_drain(gate);
		assert_int_equal(gate->forwarded + gate->dropped, reel.count);
		gate_destroy(gate);
		free(reel.frames);
	}
	ruleset_destroy(ruleset);
}

/* The side that speaks has nothing to replay, which once meant arithmetic on a null pointer. */
static void an_ack_can_unlock_the_bytes_that_turn_a_flow_round(void **state)
{
	struct ruleset *ruleset = gate_compile(
		"alert sip any any -> any any (sip.method; content:\"INVITE\"; sid:1;)", &settings_default);
	struct gate *gate = gate_create(ruleset, &settings_default, true);
	struct connection call = { 1, { CLIENT_PORT, SIP_PORT }, .send = forge_to_gate, .user = gate };
	forge_flags(&call, TO_SERVER, TCP_ACK);
	forge_flags(&call, TO_CLIENT, TCP_ACK);
	call.seq[TO_CLIENT]++;
	forge_say(&call, TO_CLIENT, SPAN("INVITE sip:bob@example.org SIP/2.0\r\nl: 0\r\n\r\n"), FORGE_MSS);
	assert_int_equal(gate->alerts, 1);
	gate_destroy(gate);
	ruleset_destroy(ruleset);
}

/* Only backtracking can decide a condition. */
static void a_regex_that_ran_out_of_steps_is_tried_again(void **state)
{
	struct ruleset *ruleset = gate_compile(
		"drop tcp any any -> any any (content:\"pin=\"; pcre:\"/^(.*?<){30}(?(1)|x)/R\"; sid:1;)",
		&settings_default);
	struct settings settings = settings_default;
	settings.uninspected = UNINSPECTED_PASS;
	struct gate *gate = gate_create(ruleset, &settings, true);
	struct connection connection = connect_to(gate, 1);
	forge_say(&connection, TO_SERVER, SPAN("pin=<<<<<<<<<<<<<<<<<<<<<<<<<<<<<....................."),
		  FORGE_MSS);
	assert_int_equal(gate->counters.value[COUNTER_uninspected_budget], 1);
	forge_say(&connection, TO_SERVER, SPAN("<"), FORGE_MSS);
	assert_int_equal(gate->drops[DROP_rule], 1);
	gate_destroy(gate);
	ruleset_destroy(ruleset);
}

static void a_window_that_shrinks_to_take_a_segment_is_uninspected(void **state)
{
	static const uint8_t filler[FORGE_MSS];
	struct settings settings = gate_tiny_settings();
	settings.stream_frames = 0;
	settings.stream_memory = settings.stream_window;
	struct ruleset *ruleset = gate_compile(rules, &settings);
	struct gate *gate = gate_create(ruleset, &settings, true);
	struct connection connection = connect_to(gate, 1);
	while (!gate->counters.value[COUNTER_store_forgotten])
		forge_say(&connection, TO_SERVER, (struct span){ filler, sizeof filler }, FORGE_MSS);
	assert_int_equal(gate->drops[DROP_uninspected], 1);
	gate_destroy(gate);
	ruleset_destroy(ruleset);
}

static void finished_connections_make_room_for_new_ones(void **state)
{
	enum { ROOM = 8, ROUNDS = 5 };
	struct settings settings = settings_default;
	settings.flow_capacity = ROOM;
	struct ruleset *ruleset = gate_compile(rules, &settings);
	struct gate *gate = gate_create(ruleset, &settings, true);
	for (uint32_t round = 0; round < ROUNDS; round++) {
		struct connection all[ROOM];
		for (uint32_t i = 0; i < ROOM; i++) {
			all[i] = (struct connection){ round * ROOM + i,
						      { CLIENT_PORT, OTHER_PORT },
						      .send = forge_to_gate,
						      .user = gate };
			forge_flags(&all[i], TO_SERVER, TCP_SYN);
		}
		for (uint32_t i = 0; i < ROOM; i++) {
			forge_flags(&all[i], TO_CLIENT, TCP_SYN | TCP_ACK);
			forge_say(&all[i], TO_SERVER, SPAN("hello"), FORGE_MSS);
			forge_close(&all[i]);
		}
	}
	assert_int_equal(gate->counters.value[COUNTER_flow_opened], ROUNDS * ROOM);
	assert_int_equal(gate->counters.value[COUNTER_flow_evicted], (ROUNDS - 1) * ROOM);
	gate_destroy(gate);
	ruleset_destroy(ruleset);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_busy_worker_skips_the_greedy_flow_alone),
		cmocka_unit_test(or_blocks_it),
		cmocka_unit_test(by_default_it_is_paced_and_its_match_is_found),
		cmocka_unit_test(a_worker_with_time_to_spare_skips_nothing),
		cmocka_unit_test(one_dear_evaluation_is_cut_short_for_good),
		cmocka_unit_test(so_is_one_that_waits_for_the_end_of_its_flow),
		cmocka_unit_test(no_worst_case_keeps_a_frame_or_memory),
		cmocka_unit_test(a_regex_that_ran_out_of_steps_is_tried_again),
		cmocka_unit_test(a_window_that_shrinks_to_take_a_segment_is_uninspected),
		cmocka_unit_test(finished_connections_make_room_for_new_ones),
		cmocka_unit_test(an_ack_can_unlock_the_bytes_that_turn_a_flow_round),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
