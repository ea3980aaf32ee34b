#include "stream/wire.h"

enum { PIECE = 1000 };

static uint8_t byte_at(size_t window, uint64_t offset)
{
	return (uint8_t)(offset * 7 + offset / 251 + window);
}

static bool append(struct wire *wire, struct window *window, size_t name, size_t len, bool in_frame)
{
	static uint8_t bytes[1 << 17];
	for (size_t i = 0; i < len; i++)
		bytes[i] = byte_at(name, window->end + i);
	uint8_t *data;
	void *frame = wire_frame((struct span){ bytes, len }, &data);
	bool kept = window_append(wire->context.store, window, (struct span){ data, len },
				  in_frame ? frame : NULL);
	wire_frames.release(frame);
	return kept;
}

static void assert_holds(const struct window *window, size_t name, uint64_t from, uint64_t to)
{
	static uint8_t scratch[MAX_WIRE_BYTES], expected[MAX_WIRE_BYTES];
	for (uint64_t at = from; at < to; at++)
		expected[at - from] = byte_at(name, at);
	assert_memory_equal(window_read(window, from, to, scratch), expected, to - from);
	assert_true(window_equals(window, from, (struct span){ expected, to - from }));
}

static struct wire *create(uint64_t frames, uint64_t memory)
{
	struct settings settings = settings_default;
	settings.stream_frames = frames;
	settings.stream_memory = memory;
	return wire_create(&settings, true);
}

static void frames_are_copied_only_past_the_budget(void **state)
{
	struct wire *wire = create(3, MIB);
	struct window *window = &wire->stream.side[0].window;
	for (unsigned i = 1; i <= 5; i++) {
		assert_true(append(wire, window, 0, PIECE, true));
		assert_int_equal(wire_frames_alive(), min_u64(i, 3));
		assert_counted(wire, store_compacted, (max_u64(i, 3) - 3) * PIECE);
	}
	assert_holds(window, 0, 0, 5 * PIECE);
	assert_non_null(window_read(window, 4 * PIECE, 5 * PIECE, NULL));
	window_trim(wire->context.store, window, 4 * PIECE - 1);
	assert_int_equal(window->start, 3 * PIECE);
	assert_int_equal(wire_frames_alive(), 2);
	wire_destroy(wire);
}

static void a_long_window_leaves_the_frames_to_others(void **state)
{
	struct wire *wire = create(20, MIB);
	struct window *window = &wire->stream.side[0].window;
	for (unsigned i = 0; i < 60; i++)
		append(wire, window, 0, PIECE, true);
	assert_counted(wire, store_compacted, PIECE);
	assert_holds(window, 0, 0, 60 * PIECE);
	window_trim(wire->context.store, window, 59 * PIECE);
	assert_int_equal(wire_frames_alive(), 0);
	append(wire, window, 0, PIECE, true);
	assert_int_equal(wire_frames_alive(), 1);
	wire_destroy(wire);
}

static void too_many_windows_copy_at_once_until_they_go(void **state)
{
	enum { FRAMES = 8, WINDOWS = 400 };
	static struct window windows[WINDOWS];
	struct wire *wire = create(FRAMES, MIB);
	const uint64_t *compacted = &wire->context.counters->value[COUNTER_store_compacted];
	for (size_t i = 0; i < WINDOWS; i++)
		append(wire, &windows[i], i, PIECE, true);
	assert_in_range(*compacted / PIECE, FRAMES, WINDOWS / 8);
	for (size_t i = 0; i < WINDOWS; i++) {
		assert_holds(&windows[i], i, 0, PIECE);
		window_clear(wire->context.store, &windows[i], 0);
	}
	append(wire, &windows[0], 0, PIECE, true);
	assert_int_equal(wire_frames_alive(), 1);
	window_clear(wire->context.store, &windows[0], 0);
	wire_destroy(wire);
}

static void tiny_pieces_are_coalesced(void **state)
{
	struct wire *wire = create(16, MIB);
	struct window *window = &wire->stream.side[0].window;
	for (unsigned i = 0; i < 20000; i++)
		append(wire, window, 0, 1, true);
	assert_int_equal(wire_frames_alive(), 0);
	assert_in_range(arena_used(wire->context.arena), 20000, 25000);
	assert_holds(window, 0, 0, 20000);
	wire_destroy(wire);
}

static void the_idle_window_gives_way(void **state)
{
	struct wire *wire = create(0, 4 * KIB);
	struct window *idle = &wire->stream.side[0].window, *busy = &wire->stream.side[1].window;
	append(wire, idle, 0, PIECE, true);
	for (unsigned i = 0; i < 3; i++)
		append(wire, busy, 1, PIECE, true);
	assert_true(idle->shrunk && !busy->shrunk);
	assert_int_equal(idle->start, PIECE);
	assert_counted(wire, store_forgotten, PIECE);
	assert_holds(busy, 1, 0, 3 * PIECE);
	window_trim(wire->context.store, idle, PIECE);
	assert_false(idle->shrunk);

	assert_false(append(wire, busy, 1, 5 * PIECE, false));
	assert_true(busy->shrunk && busy->start == 8 * PIECE && busy->end == busy->start);
	wire_destroy(wire);
}

static void a_long_append_is_kept_whole(void **state)
{
	struct wire *wire = create(0, MIB);
	assert_true(append(wire, &wire->stream.side[0].window, 0, 100000, false));
	assert_holds(&wire->stream.side[0].window, 0, 0, 100000);
	wire_destroy(wire);
}

static void a_share_outlives_its_owner_and_is_forgotten_with_it(void **state)
{
	struct wire *wire = create(0, 4 * KIB);
	struct store *store = wire->context.store;
	struct window *raw = &wire->stream.side[0].window, *other = &wire->stream.side[1].window,
		      body = { .start = 10, .end = 10 };
	append(wire, raw, 0, PIECE, true);
	size_t used = arena_used(wire->context.arena);
	assert_true(window_share(&body, raw, PIECE - 10, 500));
	assert_true(window_share(&body, raw, PIECE - 510, PIECE - 510));
	assert_false(window_share(other, raw, PIECE, PIECE));
	assert_int_equal(arena_used(wire->context.arena), used);
	window_clear(store, raw, 0);
	assert_holds(&body, 0, 10, PIECE);
	for (unsigned i = 0; i < 3; i++)
		append(wire, other, 1, PIECE, true);
	assert_true(body.shrunk && body.start == PIECE && !other->shrunk);
	wire_destroy(wire);
}

/* Returns the room that the segments took. */
static size_t share_run(uint64_t memory, unsigned segments, size_t len)
{
	struct wire *wire = create(0, memory);
	struct window raw = { 0 }, body = { .start = 10, .end = 10 };
	for (unsigned i = 0; i < segments; i++) {
		assert_true(append(wire, &raw, 0, len, true));
		assert_true(window_share(&body, &raw, raw.end - body.end, raw.end - body.end));
	}
	assert_holds(&raw, 0, 0, segments * len);
	assert_holds(&body, 0, 10, segments * len);
	const size_t used = arena_used(wire->context.arena);
	window_clear(wire->context.store, &raw, 0);
	window_clear(wire->context.store, &body, 0);
	wire_destroy(wire);
	return used;
}

static void a_body_s_segments_share_copies_while_there_is_room(void **state)
{
	for (size_t len = PIECE; len <= PIECE + CACHE_LINE; len++) {
		assert_int_equal(share_run(MIB, 6, len), share_run(MIB, 2, len));
		assert_int_equal(share_run(8 * KIB, 6, len), 6 * share_run(8 * KIB, 1, len));
	}
}

static void cleared_bytes_give_way_before_any_that_are_wanted(void **state)
{
	struct wire *wire = create(0, 4 * KIB);
	struct window *oldest = &wire->stream.side[0].window, *busy = &wire->stream.side[1].window;
	append(wire, oldest, 0, PIECE, true);
	for (unsigned i = 0; i < 10; i++) {
		append(wire, busy, 1, PIECE, true);
		window_clear(wire->context.store, busy, 0);
	}
	assert_counted(wire, store_forgotten, 0);
	assert_holds(oldest, 0, 0, PIECE);
	wire_destroy(wire);
}

/* `follower` takes what `leader` has just taken, as a body does of its stream. */
static void follow(struct wire *wire, struct window *follower, const struct window *leader, size_t name,
		   unsigned *shares)
{
	size_t len = leader->end - follower->end;
	if (window_share(follower, leader, len, len))
		++*shares;
	else
		append(wire, follower, name, len, true);
}

static void use_at_random(struct wire *wire, struct window *window, size_t name, uint64_t *seed)
{
	uint64_t held = window->end - window->start;
	uint64_t offset = window->start + random_below(seed, (uint32_t)held + 1);
	unsigned choice = random_below(seed, 40);
	if (choice == 0) {
		window_clear(wire->context.store, window, random_below(seed, 9));
	} else if (choice == 1) {
	} else if (choice < 8 || held > MAX_WIRE_BYTES / 2) {
		window_trim(wire->context.store, window, offset);
		assert_true(window->start <= offset);
	} else if (choice < 16) {
		assert_holds(window, name, offset,
			     offset + random_below(seed, (uint32_t)(window->end - offset) + 1));
	} else {
		size_t len = 1 + random_below(seed, choice & 1 ? 1500 : 20);
		uint64_t start = window->start, end = window->end + len;
		bool kept = append(wire, window, name, len, random_below(seed, 4));
		assert_int_equal(window->end, end);
		assert_true(window->start == start || window->shrunk);
		assert_true(kept ? window->start <= end - len : window->start == end);
	}
}

static void random_use_keeps_the_right_bytes(void **state)
{
	unsigned shares = 0;
	for (uint64_t round = 0; round < 40; round++) {
		uint64_t seed = round;
		struct wire *wire = create(random_below(&seed, 12), KIB << random_below(&seed, 8));
		struct window windows[5] = { 0 }, follower = { 0 };
		for (unsigned step = 0; step < 3000; step++) {
			size_t name = random_below(&seed, COUNT_OF(windows));
			use_at_random(wire, &windows[name], name, &seed);
			if (follower.end < windows[2].end && random_below(&seed, 8))
				follow(wire, &follower, &windows[2], 2, &shares);
			assert_holds(&follower, 2, follower.start, follower.end);
			if (!random_below(&seed, 50))
				window_trim(wire->context.store, &follower,
					    follower.end - random_below(&seed, (uint32_t)(follower.end -
											  follower.start) +
										       1));
			assert_true(wire_frames_alive() <= wire->settings.stream_frames);
			assert_true(arena_used(wire->context.arena) <= wire->settings.stream_memory * 3 / 2);
		}
		for (size_t name = 0; name < COUNT_OF(windows); name++)
			window_clear(wire->context.store, &windows[name], 0);
		window_clear(wire->context.store, &follower, 0);
		wire_destroy(wire);
	}
	assert_true(shares > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_are_copied_only_past_the_budget),
		cmocka_unit_test(a_long_window_leaves_the_frames_to_others),
		cmocka_unit_test(too_many_windows_copy_at_once_until_they_go),
		cmocka_unit_test(tiny_pieces_are_coalesced),
		cmocka_unit_test(the_idle_window_gives_way),
		cmocka_unit_test(a_long_append_is_kept_whole),
		cmocka_unit_test(a_share_outlives_its_owner_and_is_forgotten_with_it),
		cmocka_unit_test(a_body_s_segments_share_copies_while_there_is_room),
		cmocka_unit_test(cleared_bytes_give_way_before_any_that_are_wanted),
		cmocka_unit_test(random_use_keeps_the_right_bytes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
