#include "decode/defrag.h"

#include "decode/craft.h"
#include "decode/wire.h"

enum { MAX_FRAMES = 9000, HELD = DROP_REASONS, SECOND_US = 1000000 };

/* A stand-in for the worker. It drops datagrams that hold "evil", and marks those with "edit" as changed. */
static struct {
	struct arena *arena;
	struct defrag *defrag;
	uint64_t now_us;
	unsigned fate[MAX_FRAMES]; /* of each frame: HELD, or its drop reason */
	size_t offered, last_forwarded, fragments_seen;
	struct craft payload; /* of the last whole datagram */
} worker;

static struct craft craft, whole;

static void inspect(void *user, struct packet *packet)
{
	checksum_verify(&craft_decoder, packet);
	worker.fragments_seen += !!(packet->flags & PACKET_FRAGMENT);
	if (defrag_wants(packet))
		return;
	struct span payload = packet_payload(packet);
	craft_start(&worker.payload, payload);
	if (memmem(payload.data, payload.len, "evil", 4))
		packet->drop = DROP_rule;
	if (memmem(payload.data, payload.len, "edit", 4))
		packet->flags |= PACKET_REWRITTEN;
}

static enum drop_reason meet_limit(void *user, const struct packet *packet, enum limit limit)
{
	counter_add(craft_decoder.counters, limit_table[limit].counter, 1);
	return craft_decoder.settings->uninspected == UNINSPECTED_DROP ? DROP_uninspected : DROP_none;
}

static void settle(void *user, void *frame, uint8_t port, enum drop_reason drop)
{
	unsigned *fate = frame;
	assert_int_equal(*fate, HELD);
	*fate = drop;
	if (!drop)
		worker.last_forwarded = fate - worker.fate;
}

static void start(bool is_inline)
{
	memset(&worker, 0, sizeof worker);
	worker.arena = arena_create(8 * MIB);
	worker.defrag = defrag_create(&(struct defrag_config){ .decoder = &craft_decoder,
							       .arena = worker.arena,
							       .is_inline = is_inline,
							       .inspect = inspect,
							       .settle = settle,
							       .meet_limit = meet_limit });
}

static void finish(void)
{
	defrag_flush(worker.defrag);
	for (size_t i = 0; i < worker.offered; i++)
		assert_int_not_equal(worker.fate[i], HELD);
	assert_int_equal(arena_used(worker.arena), 0);
	defrag_destroy(worker.defrag);
	arena_destroy(worker.arena);
}

/* Offers the crafted IP packet, and says what became of it. */
static unsigned offer(void)
{
	struct packet packet = craft_decode(&craft, LINK_RAW);
	unsigned *fate = &worker.fate[worker.offered++];
	*fate = HELD;
	packet.frame = fate;
	packet.time_us = worker.now_us;
	assert_true(defrag_wants(&packet));
	if (!defrag_inspect(worker.defrag, &packet))
		settle(NULL, fate, 0, packet.drop);
	assert_memory_equal(packet.data, craft.bytes, craft.len);
	free(packet.data);
	return *fate;
}

static void assert_all(unsigned fate)
{
	for (size_t i = 0; i < worker.offered; i++)
		assert_int_equal(worker.fate[i], fate);
}

static void make_whole(struct span payload)
{
	craft_start(&whole, payload);
	craft_udp(&whole, 53);
}

static void cut(const struct craft *from, unsigned version, uint16_t id, size_t offset, size_t len)
{
	len = min_u64(len, from->len - offset);
	craft_start(&craft, (struct span){ from->bytes + offset, len });
	craft_fragment(&craft, version, id, offset, offset + len < from->len);
}

static unsigned offer_part(size_t offset, size_t len)
{
	cut(&whole, 4, 1, offset, len);
	return offer();
}

static void offer_shuffled(uint64_t *seed, unsigned version, size_t size)
{
	static size_t order[MAX_FRAMES];
	size_t count = (whole.len + size - 1) / size;
	for (size_t i = 0; i < count; i++) {
		size_t other = random_below(seed, i + 1);
		order[i] = order[other];
		order[other] = i;
	}
	for (size_t i = 0; i < count; i++) {
		cut(&whole, version, 1, order[i] * size, size);
		assert_int_equal(offer(), i + 1 < count ? HELD : DROP_none);
	}
}

static void any_cutting_in_any_order_gives_the_datagram(void **state)
{
	static uint8_t payload[UINT16_MAX - IPV4_BYTES - UDP_BYTES];
	uint64_t seed = 1;
	for (size_t i = 0; i < sizeof payload; i++)
		payload[i] = random_below(&seed, 'a');
	craft_settings.defrag_frames = MAX_FRAMES;
	for (unsigned round = 0; round < 200; round++) {
		size_t len = round < 2 ? sizeof payload : 400 + random_below(&seed, 6000);
		start(true);
		make_whole((struct span){ payload, len });
		offer_shuffled(&seed, round % 2 ? 4 : 6, 8 + 8 * random_below(&seed, round < 2 ? 1 : 50));
		assert_all(DROP_none);
		assert_int_equal(worker.fragments_seen, worker.offered);
		assert_int_equal(worker.payload.len, len);
		assert_memory_equal(worker.payload.bytes, payload, len);
		finish();
	}
}

static void fragments_share_their_datagrams_verdict(void **state)
{
	start(true);
	make_whole(SPAN("......evil......"));
	assert_int_equal(offer_part(16, 8), HELD);
	offer_part(0, 16);
	assert_all(DROP_rule);
	finish();

	start(true);
	make_whole(SPAN("......edit......"));
	offer_part(0, 16);
	offer_part(16, 8);
	assert_all(DROP_fragment_rewrite);
	finish();
}

static void a_passive_run_holds_nothing_and_keeps_the_first_copy(void **state)
{
	start(false);
	make_whole(SPAN("......evil......"));
	assert_int_equal(offer_part(0, 16), DROP_none);
	whole.bytes[15] = 'x';
	assert_int_equal(offer_part(8, 8), DROP_fragment_conflict);
	assert_int_equal(offer_part(16, 8), DROP_rule);
	finish();
}

static void duplicates_pass_but_their_identification_is_not_reused(void **state)
{
	start(true);
	make_whole(SPAN("a harmless twin."));
	offer_part(0, 16);
	offer_part(0, 16);
	offer_part(8, 16);
	assert_all(DROP_none);
	assert_counted(defrag_overlap, 2);
	assert_int_equal(offer_part(16, 8), DROP_fragment_conflict);
	worker.now_us += 60 * SECOND_US;
	assert_int_equal(offer_part(16, 8), HELD);
	finish();
}

static void contradictions_drop_the_whole_datagram(void **state)
{
	static const struct {
		size_t offset;
		struct span bytes;
		bool has_more;
	} rows[] = {
		{ 16, { (const uint8_t *)"differs!", 8 }, true },
		{ 24, { (const uint8_t *)"past end", 8 }, true },
		{ 8, { (const uint8_t *)"end soon", 8 }, false },
		{ 8, { (const uint8_t *)"ragged", 6 }, true },
		{ 8, { (const uint8_t *)"", 0 }, true },
		{ 65528, { (const uint8_t *)"too far!", 8 }, false },
	};
	make_whole(SPAN("a harmless twin."));
	for (size_t row = 0; row < COUNT_OF(rows); row++) {
		start(true);
		offer_part(16, 8);
		craft_start(&craft, rows[row].bytes);
		craft_fragment(&craft, 4, 1, rows[row].offset, rows[row].has_more);
		offer();
		offer_part(0, 16);
		assert_all(DROP_fragment_conflict);
		finish();
	}
}

static void an_unfinished_datagram_times_out(void **state)
{
	start(true);
	make_whole(SPAN("a harmless twin."));
	offer_part(0, 16);
	defrag_expire(worker.defrag, 60 * SECOND_US - 1);
	assert_all(HELD);
	defrag_expire(worker.defrag, 60 * SECOND_US);
	assert_all(DROP_fragment_timeout);
	assert_counted(defrag_timeout, 1);
	finish();
}

static void flood(void)
{
	start(true);
	make_whole(SPAN("a harmless twin."));
	for (uint16_t id = 2; id < 1000; id++) {
		cut(&whole, 4, id, 0, 16);
		offer();
	}
	assert_int_equal(worker.fate[0], DROP_fragment_no_room);
	assert_true(arena_used(worker.arena) < 256 * KIB);
	offer_part(0, 16);
	assert_int_equal(offer_part(16, 8), DROP_none);
	finish();
}

static void a_flood_costs_the_oldest_datagrams(void **state)
{
	craft_settings.defrag_frames = 10;
	flood();
	assert_counted(defrag_no_room, 990);
	craft_reset(NULL);
	craft_settings.defrag_memory = 128 * KIB;
	flood();
}

/* Each half of the datagram goes into a tunnel, and each tunnel packet is itself cut in two. */
static void offer_nested(void)
{
	static struct craft tunnel;
	for (uint16_t half = 0; half < 2; half++) {
		cut(&whole, 6, 1, half * 16, 16);
		craft_udp(&craft, 3544);
		tunnel = craft;
		cut(&tunnel, 4, half, 40, 40);
		assert_int_equal(offer(), HELD);
		cut(&tunnel, 4, half, 0, 40);
		assert_int_equal(offer() == HELD, !half);
	}
}

static void frames_wait_through_tunnels_and_fragments_of_them(void **state)
{
	start(true);
	make_whole(SPAN("......evil......"));
	offer_nested();
	assert_all(DROP_rule);
	finish();

	start(true);
	make_whole(SPAN("a harmless twin."));
	offer_nested();
	assert_all(DROP_none);
	assert_int_equal(worker.last_forwarded, 3);
	assert_memory_equal(worker.payload.bytes, "a harmless twin.", 16);
	finish();
}

static void tunnels_past_the_depth_limit_are_uninspected(void **state)
{
	start(true);
	craft_start(&craft, SPAN("evil"));
	craft_ip(&craft, 4, IPPROTO_PIM);
	for (unsigned depth = 0; depth < craft_settings.decode_depth; depth++)
		craft_ip(&craft, 4, IPPROTO_IPIP);
	assert_int_equal(offer(), DROP_rule);
	craft_ip(&craft, 4, IPPROTO_IPIP);
	assert_int_equal(offer(), DROP_none);
	craft_settings.uninspected = UNINSPECTED_DROP;
	assert_int_equal(offer(), DROP_uninspected);
	assert_counted(decode_too_deep, 2);
	finish();
}

static void random_fragments_lose_no_frame_and_no_memory(void **state)
{
	uint64_t seed = 1;
	craft_settings.defrag_frames = 16;
	memset(whole.bytes, 0, sizeof whole.bytes);
	for (unsigned round = 0; round < 4; round++) {
		start(round % 2);
		while (worker.offered < MAX_FRAMES) {
			craft_start(&craft, (struct span){ whole.bytes, 4 * random_below(&seed, 7) });
			craft_fragment(&craft, random_below(&seed, 2) ? 4 : 6, random_below(&seed, 4),
				       8 * random_below(&seed, 3), random_below(&seed, 3));
			craft_ip(&craft, 4, craft.bytes[0] >> 4 == 4 ? IPPROTO_IPIP : IPPROTO_IPV6);
			worker.now_us += random_below(&seed, 4) * SECOND_US;
			offer();
		}
		finish();
	}
	assert_true(craft_counters.value[COUNTER_defrag_rebuilt] > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CRAFT_TEST(any_cutting_in_any_order_gives_the_datagram),
		CRAFT_TEST(fragments_share_their_datagrams_verdict),
		CRAFT_TEST(a_passive_run_holds_nothing_and_keeps_the_first_copy),
		CRAFT_TEST(duplicates_pass_but_their_identification_is_not_reused),
		CRAFT_TEST(contradictions_drop_the_whole_datagram),
		CRAFT_TEST(an_unfinished_datagram_times_out),
		CRAFT_TEST(a_flood_costs_the_oldest_datagrams),
		CRAFT_TEST(frames_wait_through_tunnels_and_fragments_of_them),
		CRAFT_TEST(tunnels_past_the_depth_limit_are_uninspected),
		CRAFT_TEST(random_fragments_lose_no_frame_and_no_memory),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
