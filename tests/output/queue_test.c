#include "output/queue.h"

#include <pthread.h>
#include <sched.h>

#include "output/output.h"
#include "test.h"

enum { QUEUE_BYTES = 16384, BLOCKS = 20000, MAX_BLOCK_BYTES = 500 };

static void *produce(void *queue)
{
	uint64_t seed = 1;
	for (unsigned i = 0; i < BLOCKS; i++) {
		size_t size = 1 + random_below(&seed, MAX_BLOCK_BYTES);
		void *block;
		while (!(block = queue_reserve(queue, size)))
			sched_yield();
		memset(block, (uint8_t)i, size);
		queue_publish(queue);
	}
	return NULL;
}

static void test_blocks_cross_threads_whole_and_in_order(void **state)
{
	struct queue *queue = queue_create(QUEUE_BYTES);
	pthread_t producer;
	assert_int_equal(pthread_create(&producer, NULL, produce, queue), 0);
	uint64_t seed = 1;
	for (unsigned i = 0; i < BLOCKS; i++) {
		uint8_t expected[MAX_BLOCK_BYTES];
		memset(expected, (uint8_t)i, sizeof expected);
		const void *block;
		while (!(block = queue_front(queue)))
			sched_yield();
		size_t size = 1 + random_below(&seed, MAX_BLOCK_BYTES);
		assert_memory_equal(block, expected, size);
		queue_pop(queue);
	}
	pthread_join(producer, NULL);
	assert_null(queue_front(queue));
	queue_destroy(queue);
}

static void test_a_live_run_counts_what_a_full_queue_loses(void **state)
{
	struct settings settings = settings_default;
	settings.output_eve = false;
	settings.output_queue = QUEUE_BYTES;
	struct error error;
	struct output *output = output_create(&(struct output_config){ &settings, .workers = 1 }, &error);
	output_finish(output); /* as if it had stalled */
	struct counters counters = { 0 };
	struct event_sink *sink = output_sink(output, 0, &counters);
	const struct event event = { .type = EVENT_ALERT };
	sink->emit(sink, &event);
	assert_int_equal(counters.value[COUNTER_output_queue_full], 0);
	for (unsigned i = 1; i < BLOCKS; i++)
		sink->emit(sink, &event);
	assert_in_range(counters.value[COUNTER_output_queue_full], BLOCKS - QUEUE_BYTES / 64, BLOCKS - 1);
	output_destroy(output);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_blocks_cross_threads_whole_and_in_order),
		cmocka_unit_test(test_a_live_run_counts_what_a_full_queue_loses),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
