/* The solver, on made-up measurements: a worker takes 10 Gbit/s, and hands on 100. */
#include "plan/solve.h"

#include "test.h"

enum { FLOWS = 4096 };

static struct options options;
static struct sample_flow flows[FLOWS];

/* The first `in_one_pair` flows are between the same two hosts. */
static struct problem pose(unsigned in_one_pair, unsigned cores)
{
	options.config.settings = settings_default;
	for (uint32_t i = 0; i < FLOWS; i++)
		flows[i] = (struct sample_flow){ .hash = i < in_one_pair ? 0 : i,
						 .ports_hash = i * 0x9e3779b1U,
						 .share = 1.0 / FLOWS };
	return (struct problem){
		.options = &options,
		.sample = { flows, FLOWS, .frames = 100 * FLOWS, .bytes = 100000 * (uint64_t)FLOWS },
		.measured = { .gbit = { 10, 20 }, .forwarding_gbit = 200, .bytes_a_flow = 100 },
		.machine = { .cpu_count = cores,
			     .memory = 64 * GIB,
			     .core_speed = 1,
			     .nic = { .ports = 2, .queues = 64 } },
	};
}

static void takes_the_fewest_workers_that_leave_the_headroom(void **state)
{
	const struct problem problem = pose(0, 16);
	const struct {
		double gbit;
		unsigned workers;
	} cases[] = { { 7.6, 1 }, { 7.8, 2 }, { 30, 4 }, { 31, 5 } };
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct placement placement;
		assert_true(solve(&problem, cases[i].gbit, &placement));
		assert_int_equal(placement.workers + placement.overflow_workers, cases[i].workers);
		assert_false(placement.spreads_by_ports);
	}
}

static void spreads_a_busy_pair_of_hosts_by_ports(void **state)
{
	const struct problem problem = pose(FLOWS / 2, 16);
	struct placement placement;
	assert_true(solve(&problem, 20, &placement));
	assert_true(placement.spreads_by_ports);
	assert_int_equal(placement.workers, 3);
}

static void one_queue_costs_its_worker_the_handing_on(void **state)
{
	struct problem problem = pose(0, 64);
	struct placement placement;
	assert_true(solve(&problem, 80, &placement));
	problem.machine.nic.queues = 1;
	assert_false(solve(&problem, 80, &placement));
}

static void leaves_a_core_to_the_system_and_gives_the_fastest_if_none_will_do(void **state)
{
	const struct problem problem = pose(0, 5);
	struct placement placement;
	assert_false(solve(&problem, 31, &placement));
	assert_int_equal(placement.bottleneck, BOTTLENECK_CORES);
	assert_int_equal(placement.workers, 4);
}

static void tables_hold_the_flows_of_one_timeout(void **state)
{
	const struct problem problem = pose(0, 2);
	struct placement placement;
	/* 5,000 flows a second, for 60 seconds, and 30% more. */
	assert_true(solve(&problem, 4, &placement));
	assert_in_range(placement.flows, 389999, 390000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(takes_the_fewest_workers_that_leave_the_headroom),
		cmocka_unit_test(spreads_a_busy_pair_of_hosts_by_ports),
		cmocka_unit_test(one_queue_costs_its_worker_the_handing_on),
		cmocka_unit_test(leaves_a_core_to_the_system_and_gives_the_fastest_if_none_will_do),
		cmocka_unit_test(tables_hold_the_flows_of_one_timeout),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
