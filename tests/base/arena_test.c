#include "base/arena.h"
#include "test.h"

static void blocks_never_overlap(void **state)
{
	struct arena *arena = arena_create(32 << 20);
	struct {
		uint8_t *bytes;
		size_t len;
	} held[200] = { 0 };
	uint64_t seed = 1;
	for (unsigned round = 0; round < 20000; round++) {
		uint8_t slot = (uint8_t)random_below(&seed, COUNT_OF(held));
		size_t len = 1 + random_below(&seed, 1U << random_below(&seed, 16));
		uint8_t *bytes = arena_resize(arena, held[slot].bytes, len);
		assert_non_null(bytes);
		for (size_t i = 0; i < min_u64(len, held[slot].len); i += 7)
			assert_int_equal(bytes[i], slot);
		held[slot].bytes = memset(bytes, slot, len);
		held[slot].len = len;
		if (random_below(&seed, 2)) {
			arena_free(arena, bytes);
			memset(&held[slot], 0, sizeof held[slot]);
		}
	}
	for (size_t i = 0; i < COUNT_OF(held); i++)
		arena_free(arena, held[i].bytes);
	assert_int_equal(arena_used(arena), 0);
	arena_destroy(arena);
}

static void a_freed_page_serves_another_size(void **state)
{
	struct arena *arena = arena_create(ARENA_LARGEST);
	void *small = arena_alloc(arena, 10);
	assert_null(arena_alloc(arena, ARENA_LARGEST));
	arena_free(arena, small);
	assert_null(arena_alloc(arena, ARENA_LARGEST + 1));
	assert_non_null(arena_alloc(arena, ARENA_LARGEST));
	arena_destroy(arena);
}

static void large_blocks_share_the_pages_with_small_ones(void **state)
{
	enum { PAGES = 40 };
	struct arena *arena = arena_create((size_t)PAGES * ARENA_LARGEST);
	struct span held[24] = { 0 };
	uint64_t seed = 1;
	unsigned refused = 0;
	for (unsigned round = 0; round < 3000; round++) {
		uint8_t slot = (uint8_t)random_below(&seed, COUNT_OF(held));
		for (size_t i = 0; i < held[slot].len; i += 4096)
			assert_int_equal(held[slot].data[i], slot);
		arena_free(arena, (void *)held[slot].data);
		size_t len = 1 + random_below(&seed, (size_t)ARENA_LARGEST << random_below(&seed, 4));
		uint8_t *bytes = arena_alloc_large(arena, len);
		held[slot] = (struct span){ bytes, bytes ? len : 0 };
		for (size_t i = 0; i < held[slot].len; i += 4096)
			bytes[i] = slot;
		refused += !bytes;
	}
	assert_in_range(refused, 1, 1500);
	for (size_t i = 0; i < COUNT_OF(held); i++)
		arena_free(arena, (void *)held[i].data);
	assert_int_equal(arena_used(arena), 0);
	assert_null(arena_alloc_large(arena, (size_t)PAGES * ARENA_LARGEST + 1));
	arena_destroy(arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocks_never_overlap),
		cmocka_unit_test(a_freed_page_serves_another_size),
		cmocka_unit_test(large_blocks_share_the_pages_with_small_ones),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
