/* The Pigasus ring reader, against the writer of the card's model. */
#include "../../tools/pigasus/writer.h"
#include "test.h"

enum { FLITS = 101, ROUNDS = 20000 };

static struct pigasus_registers registers;
static struct pigasus_ring ring;
static struct pigasus_record record;
static uint8_t bytes[MAX_PIGASUS_FRAME + UINT8_MAX];

/* Without the spare bytes, so that ASan sees a read past the last slot. */
static void attach(void)
{
	struct error error;
	free(ring.memory);
	ring = (struct pigasus_ring){ &registers, calloc(FLITS + 1, FLIT_BYTES), FLITS };
	assert_true(pigasus_ring_attach(&ring, &error));
}

static int reset(void **state)
{
	uint64_t seed = 1;
	for (size_t i = 0; i < sizeof bytes; i++)
		bytes[i] = (uint8_t)random_next(&seed);
	registers = (struct pigasus_registers){ 0 };
	attach();
	return 0;
}

static bool put(uint16_t id, size_t len)
{
	struct span frame = { bytes + id % UINT8_MAX, len };
	struct pigasus_header header = writer_header(frame, 1);
	return writer_put(&ring, &header, frame, &id, 1);
}

static void expect(uint16_t id, size_t len)
{
	assert_true(pigasus_ring_read(&ring, &record));
	assert_int_equal(record.ids[0], id);
	assert_int_equal(record.header.frame_len, len);
	assert_memory_equal(record.frame, bytes + id % UINT8_MAX, len);
	pigasus_ring_release(&ring);
}

static void test_the_vector_from_the_cards_sources(void **state)
{
	static const char header[] = "\0\0\0\0\x00\x04\x01\x04\x02\x01\xa8\xc0\x01\x00\x00\x0a\x06\0\0\0"
				     "\x01\0\0\0\x74\x05\0\0\x18\0\0\0\x03\0\0\0";
	static const char ids[] = "\0\0\x44\x1c\0\0\x07\0\x44\x1c";
	uint8_t *memory = (uint8_t *)ring.memory;
	memcpy(memory + 64, header, sizeof header);
	memcpy(memory + 64 + 64, bytes, 1408);
	memcpy(memory + 64 + 1472, ids, sizeof ids);
	memory[0] = 24;

	assert_true(pigasus_ring_read(&ring, &record));
	assert_int_equal(record.header.source, 0x0a000001);
	assert_int_equal(record.header.source_port, 1025);
	assert_int_equal(record.header.destination, 0xc0a80102);
	assert_int_equal(record.header.destination_port, 1024);
	assert_int_equal(record.header.protocol, 6);
	assert_int_equal(record.header.frame_len, 1396);
	assert_memory_equal(record.frame, bytes, 1396);
	assert_int_equal(record.id_count, 2);
	assert_int_equal(record.ids[0], 7236);
	assert_int_equal(record.ids[1], 7);
	assert_false(pigasus_ring_read(&ring, &record));
	pigasus_ring_release(&ring);
	assert_int_equal(registers.head, 24);
	assert_int_equal(pigasus_memory_bytes(262143), 16781312);
}

static void test_records_of_each_size_at_each_place_after_reattaching(void **state)
{
	for (uint32_t start = 0; start < FLITS; start++) {
		for (unsigned len = MIN_PIGASUS_FRAME; len <= MAX_PIGASUS_FRAME; len += 9) {
			registers.tail = start;
			attach();
			assert_false(pigasus_ring_read(&ring, &record));
			assert_true(put(len, len));
			expect(len, len);
			assert_int_equal(registers.head, (start + 2 + flits_for(len)) % FLITS);
		}
	}
	struct error error;
	registers.tail = FLITS;
	assert_false(pigasus_ring_attach(&ring, &error));
}

static void test_a_full_ring_loses_nothing(void **state)
{
	enum { LEN = 2 * FLIT_BYTES, FIT = (FLITS - 1) / 4 };
	for (unsigned lap = 0; lap < FLITS; lap++) {
		uint16_t count = 0;
		while (put(count + 1, LEN))
			count++;
		assert_int_equal(count, FIT);
		for (uint16_t id = 1; id <= count; id++)
			expect(id, LEN);
	}
	assert_int_equal(ring.rejected, 0);
}

/* Any change to a header's protocol, lengths, action or padding must be noticed, or be harmless. */
static void test_fuzzed_headers_are_rejected_and_reading_goes_on(void **state)
{
	uint64_t seed = 2;
	for (unsigned round = 0; round < ROUNDS; round++) {
		struct span frame = { bytes, MIN_PIGASUS_FRAME + random_below(&seed, 2000) };
		struct pigasus_header sound = writer_header(frame, 1), header = sound;
		size_t at = random_below(&seed, sizeof header);
		((uint8_t *)&header)[at] ^= (uint8_t)(1 + random_below(&seed, UINT8_MAX));
		assert_true(writer_put(&ring, &header, frame, &(uint16_t){ 1 }, 1));
		bool is_harmless = at == 0 || (at >= 4 && at < 16) ||
				   (at == 16 && (header.protocol == 6 || header.protocol == 17 ||
						 header.protocol == 255)) ||
				   (at == 24 && header.frame_len >= 14 &&
				    flits_for(header.frame_len) == flits_for(sound.frame_len));
		uint64_t rejected = ring.rejected;
		assert_int_equal(pigasus_ring_read(&ring, &record), is_harmless);
		assert_int_equal(ring.rejected - rejected, !is_harmless);
		pigasus_ring_release(&ring);
		assert_true(put(2, 60));
		expect(2, 60);
	}
}

static void test_a_wild_tail_or_rule_id_is_rejected(void **state)
{
	ring.memory->tail = FLITS;
	assert_false(pigasus_ring_read(&ring, &record));
	assert_false(pigasus_ring_read(&ring, &record));
	assert_int_equal(ring.rejected, 1);
	assert_true(put(MAX_PIGASUS_RULE_ID + 1, 60) && put(MAX_PIGASUS_RULE_ID, 60));
	expect(MAX_PIGASUS_RULE_ID, 60);
	assert_true(put(1, 600));
	ring.memory->tail--;
	assert_false(pigasus_ring_read(&ring, &record));
	assert_int_equal(ring.rejected, 3);
}

static void test_a_ring_takes_whole_pages(void **state)
{
	assert_int_equal(pigasus_memory_bytes(262143), 16781312);
	assert_int_equal(pigasus_memory_bytes(67), 3 * 4096);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_ring_takes_whole_pages),
		cmocka_unit_test_setup(test_the_vector_from_the_cards_sources, reset),
		cmocka_unit_test_setup(test_records_of_each_size_at_each_place_after_reattaching, reset),
		cmocka_unit_test_setup(test_a_full_ring_loses_nothing, reset),
		cmocka_unit_test_setup(test_fuzzed_headers_are_rejected_and_reading_goes_on, reset),
		cmocka_unit_test_setup(test_a_wild_tail_or_rule_id_is_rejected, reset),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
