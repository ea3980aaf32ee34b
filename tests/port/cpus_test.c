#include "port/cpus.h"

#include "base/heap.h"
#include "test.h"

static void assert_lcores(const char *allowed, const char *chosen, unsigned workers, bool pin,
			  const char *expected)
{
	struct cpu_plan plan = { .worker_count = workers, .pin = pin };
	assert_true(cpus_parse(allowed, &plan.main));
	assert_true(cpus_parse(chosen, &plan.workers));
	char *text;
	size_t len;
	FILE *out = heap_stream(&text, &len);
	cpus_print_lcores(out, &plan);
	fclose(out);
	assert_string_equal(text, expected);
	free(text);
}

static void test_pinned_workers_leave_the_main_lcore_the_rest(void **state)
{
	assert_lcores("0-3\n", "0-3", 2, true, "2@3,1@2,0@(0,1)");
	assert_lcores("0-3", "1,8-9", 3, true, "3@9,2@8,1@1,0@(0,2,3)");
	assert_lcores("4-5", "4-5", 2, true, "2@5,1@4,0@(4,5)");
}

static void test_workers_float_when_cpus_are_too_few(void **state)
{
	assert_lcores("0-1", "0-1", 3, true, "3@(0,1),2@(0,1),1@(0,1),0@(0,1)");
	assert_lcores("0-1", "0-1", 1, false, "1@(0,1),0@(0,1)");
}

static void test_bad_lists_are_refused(void **state)
{
	static const char *const lists[] = { "", "a", "1-", "3-1", "1,,2", "1,", "-1", "1 2", "99999" };
	cpu_set_t cpus;
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		assert_false(cpus_parse(lists[i], &cpus));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_pinned_workers_leave_the_main_lcore_the_rest),
		cmocka_unit_test(test_workers_float_when_cpus_are_too_few),
		cmocka_unit_test(test_bad_lists_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
