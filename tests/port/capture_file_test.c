/* Reading a capture in place must give what libpcap gives, wherever the file is cut or damaged. */
#include <pcap/pcap.h>
#include <unistd.h>

#include "port/capture_file.h"
#include "port/capture_map.h"
#include "test.h"

enum { SNAP_LEN = 300, FRAMES = 30 };

static void keep(void *user, unsigned index, const struct captured *frame)
{
	*(struct captured *)user = *frame;
}

static void write_capture(const char *path, uint64_t *seed)
{
	pcap_t *model = pcap_open_dead(DLT_EN10MB, SNAP_LEN);
	pcap_dumper_t *dumper = pcap_dump_open(model, path);
	for (unsigned i = 0; i < FRAMES; i++) {
		uint8_t bytes[SNAP_LEN + 10];
		/* Now and then longer than the file says that any frame is. */
		struct pcap_pkthdr header = { { i, random_below(seed, 1000000) },
					      random_below(seed, sizeof bytes),
					      2000 };
		for (size_t at = 0; at < sizeof bytes; at++)
			bytes[at] = (uint8_t)random_next(seed);
		pcap_dump((u_char *)dumper, &header, bytes);
	}
	long size = pcap_dump_ftell(dumper);
	pcap_dump_close(dumper);
	pcap_close(model);
	assert_int_equal(truncate(path, size - (long)random_below(seed, 2) * random_below(seed, 1000)), 0);
}

static void the_map_agrees_with_libpcap(void **state)
{
	char path[] = "/tmp/weir-capture-XXXXXX";
	close(mkstemp(path));
	unsigned in_place = 0, copied = 0;
	for (uint64_t round = 0; round < 40; round++) {
		uint64_t seed = round;
		struct error error;
		write_capture(path, &seed);
		struct capture_file *fast = capture_file_open(path, &error),
				    *plain = capture_file_open(path, &error);
		struct capture_map *map = capture_file_map(fast);
		struct captured got, expected;
		while (capture_file_read(plain, &expected)) {
			bool is_mapped = capture_file_read_mapped(fast, 1, keep, &got);
			assert_true(is_mapped || capture_file_read(fast, &got));
			assert_true(span_equal(got.bytes, expected.bytes));
			assert_int_equal(got.time_us, expected.time_us);
			assert_int_equal(got.wire_len, expected.wire_len);
			assert_int_equal(got.format, expected.format);
			*(is_mapped ? &in_place : &copied) += 1;
		}
		assert_false(capture_file_read(fast, &got));
		capture_file_close(fast);
		capture_file_close(plain);
		capture_map_close(map);
	}
	unlink(path);
	assert_true(in_place > 100 && copied > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_map_agrees_with_libpcap) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
