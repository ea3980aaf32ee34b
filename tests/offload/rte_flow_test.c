/* Each script runs without offloading and then with it, and must give the same fates and alerts. */
#include <netinet/in.h>

#include "offload/bench.h"
#include "offload/control.h"

enum { ROUND = 20000, SECOND = 1000000, TALKS = 6 };

static const struct nic_model mlx5 = { "mlx5_pci", BIT(FATE_HAIRPIN) | BIT(FATE_SWITCH) };
static const struct nic_model ntnic = { "net_ntnic", BIT(FATE_PORT), .no_validate = true,
					.like_ntnic = true };
static const struct nic_model ice = { "net_ice", BIT(FATE_SWITCH), .no_jump = true, .no_age = true,
				      .ignores_ipv6_prefixes = true };
static const struct nic_model bare = { "net_bare", BIT(FATE_OLD_SWITCH), .no_jump = true, .no_count = true };
static const struct nic_model flagless = { "net_flagless", BIT(FATE_PORT), .no_tcp_flags = true };
static const struct nic_model *const models[] = { &mlx5, &ntnic, &ice, &bare };

static struct nic_faults faults;
static struct result result;

#define COUNTED(id) result.counters.value[COUNTER_##id]

static void compare(const struct nic_model *model, void (*script)(void))
{
	struct result plain = bench_run(NULL, script);
	result = bench_run(model, script);
	assert_string_equal(result.fates, plain.fates);
	assert_string_equal(result.alerts, plain.alerts);
	assert_int_equal(COUNTED(received) + result.in_card, plain.counters.value[COUNTER_received]);
}

static void begin(struct talk *talk, const char *words)
{
	if (talk->ip_proto == IPPROTO_TCP) {
		talk_send(talk, TO_SERVER, TCP_SYN, "");
		talk_send(talk, TO_CLIENT, TCP_SYN | TCP_ACK, "");
	}
	talk_send(talk, TO_SERVER, TCP_ACK, words);
	talk_send(talk, TO_CLIENT, TCP_ACK, "so");
}

static void chat(struct talk *talk)
{
	talk_send(talk, TO_SERVER, TCP_ACK, "noted");
	talk_send(talk, TO_CLIENT, TCP_ACK, "noted");
}

static void mixed_traffic(void)
{
	struct talk talks[TALKS] = { { 4, IPPROTO_TCP, 1 },    { 6, IPPROTO_TCP, 2, 7 },
				     { 4, IPPROTO_UDP, 3, 7 }, { 4, IPPROTO_TCP, 4, 7 },
				     { 6, IPPROTO_TCP, 5 },    { 4, IPPROTO_TCP, 6 } };
	const char *words[TALKS] = { "trusted", "trusted", "trusted", "attack", "attack", "harmless" };
	nic_set_faults(faults);
	for (unsigned i = 0; i < TALKS; i++)
		begin(&talks[i], words[i]);
	bench_pass_time(ROUND);
	for (unsigned i = 0; i < TALKS; i++)
		chat(&talks[i]);
	talk_send_fragments(&talks[2]);
	talk_send(&talks[0], TO_SERVER, TCP_RST, "");
	talks[0].seq[TO_SERVER] += 1 << 30;
	begin(&talks[0], "attack");
}

static void test_each_kind_of_card_takes_blocked_and_passed_flows(void **state)
{
	static const char *const ways[] = { "by hairpin", "by port action", "by switch;",
					    "by switch (PORT_ID)" };
	faults = (struct nic_faults){ 0 };
	for (size_t i = 0; i < COUNT_OF(models); i++) {
		compare(models[i], mixed_traffic);
		assert_non_null(strstr(result.findings, ways[i]));
		assert_int_equal(result.in_card, 10);
		assert_int_equal(COUNTED(offload_bypassed_flows), 3);
		assert_int_equal(COUNTED(offload_dropped_flows), 2);
		assert_int_equal(COUNTED(offload_packets), models[i] == &mlx5 || models[i] == &ice ? 10 : 0);
	}
}

static void test_without_tcp_flags_no_tcp_is_bypassed(void **state)
{
	faults = (struct nic_faults){ 0 };
	compare(&flagless, mixed_traffic);
	assert_int_equal(COUNTED(offload_bypassed_flows), 1);
	assert_int_equal(result.in_card, 6);
}

/* Only the second port refuses, so the first one's rule has to be taken back. */
static void test_each_error_leaves_flows_in_software(void **state)
{
	static const int errors[] = { ENOSYS, ENOTSUP, EINVAL, EEXIST, ENOMEM, EBUSY, EIO };
	for (size_t i = 0; i < COUNT_OF(errors); i++) {
		faults = (struct nic_faults){ .create_error = errors[i], .refused_ports = BIT(1) };
		compare(&mlx5, mixed_traffic);
		assert_int_equal(result.in_card, 0);
		assert_int_equal(errors[i] == ENOMEM ? COUNTED(offload_card_full) : COUNTED(offload_refused),
				 errors[i] == EIO ? 1 : 5);
	}
}

static void test_a_full_table_and_a_rule_that_will_not_go(void **state)
{
	faults = (struct nic_faults){ .max_flow_rules = 5 };
	compare(&ntnic, mixed_traffic);
	assert_int_equal(result.in_card, 4);
	faults = (struct nic_faults){ .destroy_error = EBUSY };
	compare(&ntnic, mixed_traffic);
	assert_int_equal(COUNTED(offload_active), 0);
}

static void reuse_ports(struct talk *talk, unsigned ending, uint32_t seq)
{
	if (ending == TCP_FIN) {
		talk_send(talk, TO_SERVER, TCP_FIN | TCP_ACK, "");
		talk_send(talk, TO_CLIENT, TCP_FIN | TCP_ACK, "");
		talk_send(talk, TO_SERVER, TCP_ACK, "");
	} else if (ending == TCP_RST) {
		talk_send(talk, TO_CLIENT, TCP_RST | TCP_ACK, "");
	}
	talk->seq[TO_SERVER] = talk->seq[TO_CLIENT] = seq;
	begin(talk, "attack");
}

static void reused_ports(void)
{
	static const struct {
		unsigned ending;
		uint32_t seq;
	} cases[] = { { TCP_FIN, 1 << 30 }, { TCP_FIN, 0 }, { TCP_RST, 1 << 30 }, { 0, 1 << 30 } };
	nic_set_faults((struct nic_faults){ .delay_us = 5000 });
	for (unsigned i = 0; i < 2 * COUNT_OF(cases); i++) {
		struct talk talk = { 4, IPPROTO_TCP, (uint16_t)(1 + i) };
		begin(&talk, "trusted");
		if (i % 2) {
			nic_time_us += ROUND; /* the rules land in the midst of what follows */
		} else {
			bench_pass_time(ROUND);
			chat(&talk);
		}
		reuse_ports(&talk, cases[i / 2].ending, cases[i / 2].seq);
		assert_int_equal(bench.result.fates[strlen(bench.result.fates) - 2], '0');
	}
}

static void test_a_reused_port_is_inspected_however_slow_the_card(void **state)
{
	compare(&mlx5, reused_ports);
	assert_int_equal(result.in_card, 8);
	assert_in_range(COUNTED(offload_delayed), 4, 8);
}

/* For longer than software would keep a silent flow. */
static void long_flow(void)
{
	struct talk talk = { 4, IPPROTO_UDP, 1 };
	begin(&talk, "trusted");
	for (unsigned i = 0; i < 10; i++) {
		bench_pass_time(6 * SECOND);
		chat(&talk);
	}
	bench_pass_time(11 * SECOND);
	bench_pass_time(11 * SECOND);
	assert_int_equal(nic_flow_rules(), 0);
	chat(&talk);
	bench_pass_time(ROUND);
	assert_int_equal(nic_flow_rules(), bench.offload ? 2 : 0);
	offload_reset(bench.offload, &(struct offload_plan){ .may_bypass = true });
	assert_int_equal(nic_flow_rules(), 0);
}

static void test_rules_age_out_and_are_withdrawn_on_reload(void **state)
{
	bench.settings.flow_timeout_established = 40;
	for (size_t i = 0; i < COUNT_OF(models); i++) {
		compare(models[i], long_flow);
		assert_int_equal(COUNTED(offload_aged), models[i] == &bare ? 4 : 1);
		assert_int_equal(result.in_card, models[i] == &bare ? 14 : 20);
	}
}

static void three_sizes(void)
{
	struct talk talks[] = { { 4, IPPROTO_UDP, 1 }, { 4, IPPROTO_UDP, 2 }, { 4, IPPROTO_UDP, 3 } };
	bench_pass_time(ROUND);
	for (size_t i = 0; i < COUNT_OF(talks); i++)
		begin(&talks[i], "trusted");
	chat(&talks[1]);
	bench_pass_time(ROUND);
	chat(&talks[1]);
	assert_int_equal(bench.result.in_card, bench.offload ? 2 : 0);
	for (unsigned flows = 1; flows <= 3; flows++, bench_pass_time(ROUND))
		assert_int_equal(nic_flow_rules(), bench.offload ? 2 * min_u64(flows, 2) : 0);
}

static void test_the_largest_goes_first_within_the_rate_and_size(void **state)
{
	bench.settings.offload_rate = 100;
	bench.settings.offload_flows = 2;
	compare(&mlx5, three_sizes);
}

static void many_ports(void)
{
	for (uint16_t port = 8; port < 24; port++) {
		begin(&(struct talk){ 4, IPPROTO_UDP, port, port % 2 }, "hello");
		begin(&(struct talk){ 6, IPPROTO_UDP, port }, "hello");
	}
}

static void test_leading_filters_drop_in_the_card(void **state)
{
	bench.policy_text = "policy:\n  initial: [{id: 1}]\n  nodes:\n"
			    "  - {id: 1, filter: {sources: [10.0.0.0/30], source-ports: ['11:20']}, match: "
			    "drop, mismatch: out}\n";
	compare(&mlx5, many_ports);
	assert_int_equal(result.in_card, 10);
}

static void test_a_card_gets_no_prefix_that_it_would_ignore(void **state)
{
	bench.policy_text = "policy:\n  initial: [{id: 1}]\n  nodes:\n"
			    "  - {id: 1, filter: {sources: ['3fff:1::/32']}, match: drop, mismatch: out}\n";
	compare(&ice, many_ports);
	assert_int_equal(result.in_card, 0);
}

#define TEST(name) cmocka_unit_test_setup(name, bench_reset)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_each_kind_of_card_takes_blocked_and_passed_flows),
		TEST(test_without_tcp_flags_no_tcp_is_bypassed),
		TEST(test_each_error_leaves_flows_in_software),
		TEST(test_a_full_table_and_a_rule_that_will_not_go),
		TEST(test_a_reused_port_is_inspected_however_slow_the_card),
		TEST(test_rules_age_out_and_are_withdrawn_on_reload),
		TEST(test_the_largest_goes_first_within_the_rate_and_size),
		TEST(test_leading_filters_drop_in_the_card),
		TEST(test_a_card_gets_no_prefix_that_it_would_ignore),
	};
	return cmocka_run_group_tests(tests, bench_start_dpdk, bench_stop_dpdk);
}
