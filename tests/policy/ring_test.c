/* Whose turn it is on the ring. */
#include "policy/circuit.h"

enum { MAX_PACKETS = 256, SHORT_WAY = 1, HIGH = 2, NORMAL = 3, LOW_TTL = 63 };

static const char graph[] = "policy:\n"
			    " initial: [{filter: 'port 1', id: 4}, {filter: 'port 2 and ip[8] = 64', id: 1, "
			    "priority: high}, {id: 1}]\n"
			    " nodes:\n"
			    " - {id: 1, filter: ip, match: 2, mismatch: drop}\n"
			    " - {id: 2, filter: ip, match: 3, mismatch: drop}\n"
			    " - {id: 3, filter: ip, match: 4, mismatch: drop}\n"
			    " - {id: 4, rules: 'alert ip any any -> any any (content:\"evil\"; sid:1;)', "
			    "match: drop, mismatch: out}\n";

static struct circuit circuit;
static struct packet left[MAX_PACKETS];
static unsigned left_count;

static void on_done(void *user, void *frame, struct packet *packet)
{
	left[left_count++] = *packet;
	free(packet->data);
}

static int prepare(void **state)
{
	circuit = (struct circuit){ .settings = settings_default, .config.done = on_done };
	left_count = 0;
	return 0;
}

static void submit(struct shot shot)
{
	struct packet packet = shot_packet(shot);
	walker_submit(circuit.walker, &packet, &(void *){ NULL }, 1);
}

static void submit_flows(unsigned first, unsigned count, uint16_t port, uint8_t ttl)
{
	for (unsigned i = first; i < first + count; i++)
		submit((struct shot){ .source = i, .port = port, .ttl = ttl });
}

/* Among those that left from `first` on. */
static unsigned count_left(unsigned first, unsigned count, uint16_t port)
{
	unsigned found = 0;
	for (unsigned i = first; i < first + count; i++)
		found += left[i].destination_port == port;
	return found;
}

/* So many lanes that the few flows of a test rarely share one. */
static void start_roomy(void)
{
	circuit.settings.policy_ring = 16384;
	circuit_start(&circuit, graph);
}

static void arrivals_go_before_the_ring(void **state)
{
	start_roomy();
	submit_flows(1, 1, NORMAL, 0);
	submit_flows(2, 8, SHORT_WAY, 0);
	assert_in_range(left_count, 7, 8);
	assert_int_equal(count_left(0, left_count, NORMAL), 0);
	circuit_stop(&circuit);
	assert_int_equal(left_count, 9);
}

static void the_ring_gets_the_slack_and_never_nothing(void **state)
{
	start_roomy();
	submit_flows(1, 200, NORMAL, 0);
	unsigned busy = walker_recirculate(circuit.walker, MAX_BURST);
	assert_true(busy > 0);
	assert_true(walker_recirculate(circuit.walker, 0) > 4 * busy);
	circuit_stop(&circuit);
}

static void a_full_ring_pushes_back_and_loses_nothing(void **state)
{
	circuit.settings.policy_ring = 4;
	circuit_start(&circuit, graph);
	submit_flows(1, 100, NORMAL, 0);
	assert_in_range(left_count, 96, 99);
	assert_true(circuit.counters.value[COUNTER_policy_ring_full] > 0);
	circuit_stop(&circuit);
	for (unsigned i = 0; i < 100; i++)
		assert_int_equal(left[i].drop, DROP_none);
	assert_int_equal(left_count, 100);
}

static void high_priority_goes_first_but_not_alone(void **state)
{
	start_roomy();
	submit_flows(1, 10, NORMAL, 0);
	submit_flows(1, 100, HIGH, 0);
	walker_drain(circuit.walker);
	assert_in_range(count_left(0, 90, NORMAL), 9, 10);

	submit_flows(1, 100, NORMAL, 0);
	/* These no longer fit the entry that gave their flows high priority. */
	submit_flows(1, 10, HIGH, LOW_TTL);
	walker_drain(circuit.walker);
	assert_in_range(count_left(110, 10, HIGH), 9, 10);
	circuit_stop(&circuit);
}

static void an_adaptive_budget_shrinks_only_under_load(void **state)
{
	circuit.settings.policy_ring = 16;
	circuit.settings.policy_budget = 1;
	circuit.settings.policy_passes = 4;
	circuit.settings.min_policy_passes = 2;
	circuit_start(&circuit, graph);
	submit_flows(1, 8, NORMAL, 0);
	walker_drain(circuit.walker);
	assert_int_equal(circuit.counters.value[COUNTER_policy_over_budget], 0);
	submit_flows(1, 16, NORMAL, 0);
	walker_drain(circuit.walker);
	assert_in_range(circuit.counters.value[COUNTER_policy_over_budget], 1, 8);
	circuit_stop(&circuit);
}

static void a_packet_outlives_the_eviction_of_its_flow(void **state)
{
	circuit.settings.flow_capacity = 16;
	circuit_start(&circuit, graph);
	for (unsigned source = 1; source <= 100; source++)
		submit((struct shot){ .source = source, .port = NORMAL, .payload = SPAN("evil") });
	assert_true(circuit.counters.value[COUNTER_flow_evicted] > 50);
	circuit_stop(&circuit);
	assert_int_equal(circuit.alerts, 100);
	for (unsigned i = 0; i < 100; i++)
		assert_int_equal(left[i].drop, DROP_policy);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(arrivals_go_before_the_ring, prepare),
		cmocka_unit_test_setup(the_ring_gets_the_slack_and_never_nothing, prepare),
		cmocka_unit_test_setup(a_full_ring_pushes_back_and_loses_nothing, prepare),
		cmocka_unit_test_setup(high_priority_goes_first_but_not_alone, prepare),
		cmocka_unit_test_setup(an_adaptive_budget_shrinks_only_under_load, prepare),
		cmocka_unit_test_setup(a_packet_outlives_the_eviction_of_its_flow, prepare),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
