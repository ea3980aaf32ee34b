#include "base/ring.h"

#include "test.h"

enum { SIZE = 64 * RING_ALIGNMENT, ROUNDS = 5000 };

static void holds_the_latest_entries_whole_and_in_order(void **state)
{
	static _Alignas(RING_ALIGNMENT) uint8_t bytes[SIZE];
	static uint64_t positions[ROUNDS], lens[ROUNDS];
	struct byte_ring ring = { bytes, SIZE };
	uint64_t seed = 1;
	for (unsigned added = 0; added < ROUNDS; added++) {
		lens[added] = 1 + random_below(&seed, SIZE / 8);
		uint8_t *entry = ring_add(&ring, lens[added], &positions[added]);
		assert_non_null(entry);
		memset(entry, (uint8_t)added, lens[added]);

		unsigned oldest = added;
		while (oldest && ring_entry(&ring, positions[oldest - 1]).data)
			oldest--;
		assert_true(added - oldest >= min_u64(added, 4));
		uint64_t position = ring.first;
		for (unsigned each = oldest; each <= added; each++, position = ring_next(&ring, position)) {
			const struct span held = ring_entry(&ring, position);
			assert_int_equal(position, positions[each]);
			assert_int_equal(held.len, lens[each]);
			for (size_t i = 0; i < held.len; i++)
				assert_int_equal(held.data[i], (uint8_t)each);
		}
		assert_null(ring_entry(&ring, position).data);
	}
	assert_null(ring_add(&ring, SIZE, &seed));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(holds_the_latest_entries_whole_and_in_order) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
