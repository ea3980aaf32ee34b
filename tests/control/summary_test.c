#include "control/summary.h"
#include "test.h"

static void one_stray_frame_upsets_the_balance(void **state)
{
	const enum counter parts[] = { COUNTER_received, COUNTER_forwarded, COUNTER_held,
				       COUNTER_port_leaked };
	struct counters total = { 0 };
	total.value[COUNTER_received] = 5;
	total.value[COUNTER_forwarded] = 3;
	total.value[COUNTER_drop_rule] = 2;
	assert_true(summary_balances(&total));
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		total.value[parts[i]]++;
		assert_false(summary_balances(&total));
		total.value[parts[i]]--;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(one_stray_frame_upsets_the_balance) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
