#include <brotli/encode.h>
#include <isa-l/igzip_lib.h>
#include <zlib.h>
#include <zstd.h>

#include "protocol/coding/inflate.h"
#include "protocol/web.h"

#define TEXT "a text, a text, a text that compresses"
#define CODED(codings) SERVER("HTTP/1.1 200 OK\r\nContent-Encoding: " codings "\r\n\r\n")

enum { MAX_PACKED = 256 * 1024, PACKS_AT_ONCE = 4, QUICK = 4, WINDOW_LOG = 22, SEGMENT = 1460 };

/* What is packed into it lasts for the next few calls. */
static uint8_t *next_room(void)
{
	static uint8_t rooms[PACKS_AT_ONCE][MAX_PACKED];
	static unsigned turn;
	return rooms[turn++ % PACKS_AT_ONCE];
}

static struct span brotli(struct span plain)
{
	uint8_t *room = next_room();
	size_t len = MAX_PACKED;
	assert_true(BrotliEncoderCompress(QUICK, WINDOW_LOG, BROTLI_MODE_GENERIC, plain.len, plain.data, &len,
					  room));
	return (struct span){ room, len };
}

static struct span zstd(struct span plain)
{
	uint8_t *room = next_room();
	size_t len = ZSTD_compress(room, MAX_PACKED, plain.data, plain.len, QUICK);
	assert_false(ZSTD_isError(len));
	return (struct span){ room, len };
}

static struct span pack(struct span plain, uint16_t wrapper)
{
	static struct isal_zstream stream;
	uint8_t *room = next_room();

	isal_deflate_stateless_init(&stream);
	stream.next_in = (uint8_t *)plain.data;
	stream.avail_in = (uint32_t)plain.len;
	stream.next_out = room;
	stream.avail_out = MAX_PACKED;
	stream.gzip_flag = wrapper;
	stream.end_of_stream = 1;
	assert_int_equal(isal_deflate_stateless(&stream), COMP_OK);
	return (struct span){ room, stream.total_out };
}

static void each_wrapper(void **state)
{
	assert_field(HTTP(CODED("GZip"), { TO_CLIENT, pack(SPAN(TEXT), IGZIP_GZIP) }), "file.data", TEXT);
	assert_field(HTTP(CODED("deflate"), { TO_CLIENT, pack(SPAN(TEXT), IGZIP_ZLIB) }), "file.data", TEXT);
	assert_field(HTTP(CODED("deflate"), { TO_CLIENT, pack(SPAN(TEXT), IGZIP_DEFLATE) }), "file.data",
		     TEXT);
	assert_field(HTTP(CODED("deflate"), { TO_CLIENT, pack(SPAN(TEXT), IGZIP_GZIP) }), "file.data", TEXT);
}

static void every_optional_part_of_a_gzip_header(void **state)
{
	assert_field(HTTP(CODED("gzip"),
			  SERVER("\x1f\x8b\x08\x1e"
				 "timeXO"
				 "\x02\x00"
				 "ex"
				 "name\0"
				 "comment\0"
				 "ck"),
			  { TO_CLIENT, pack(SPAN(TEXT), IGZIP_DEFLATE) }),
		     "file.data", TEXT);
}

static void later_members(void **state)
{
	assert_field(HTTP(CODED("gzip"), { TO_CLIENT, pack(SPAN(TEXT), IGZIP_GZIP) },
			  { TO_CLIENT, pack(SPAN("!"), IGZIP_GZIP) }, SERVER("tail")),
		     "file.data", TEXT "!tail");
}

static void stacked_codings(void **state)
{
	assert_field(HTTP(CODED("deflate, identity\r\nContent-Encoding: gzip"),
			  { TO_CLIENT, pack(pack(SPAN(TEXT), IGZIP_DEFLATE), IGZIP_GZIP) }),
		     "file.data", TEXT);
}

static void a_false_label_hides_nothing(void **state)
{
	assert_field(HTTP(CODED("gzip"), SERVER("plain")), "file.data", "plain");
	assert_field(HTTP(CODED("gzip"), SERVER("p")), "file.data", "p");
	assert_event(HTTP(CODED("gzip"), SERVER("plain")), "http.gzip_decompression_failed", 1);
	assert_field(HTTP(CODED("zstd"), SERVER("plain")), "file.data", "plain");
	assert_field(HTTP(CODED("zstd"), SERVER("p")), "file.data", "p");
	assert_field(HTTP(CODED("br"), SERVER("<html>")), "file.data", "<html>");
	assert_false(recorded_outcome(HTTP(CODED("br"), SERVER("<html>")))->uninspected);
}

static void other_codings(void **state)
{
	assert_field(HTTP(CODED("utf-8"), SERVER("plain")), "file.data", "plain");
	assert_counted(HTTP(CODED("utf-8"), SERVER("plain")), http_unknown_coding, 1);
	assert_false(recorded_outcome(HTTP(CODED("utf-8"), SERVER("plain")))->uninspected);
	assert_true(recorded_outcome(HTTP(CODED("compress"), SERVER("\x1f\x9d")))->uninspected);
}

static void brotli_and_zstd(void **state)
{
	assert_field(HTTP(CODED("br"), { TO_CLIENT, brotli(SPAN(TEXT)) }, SERVER("tail")), "file.data",
		     TEXT "tail");
	assert_field(HTTP(CODED("ZSTD"), { TO_CLIENT, zstd(SPAN(TEXT)) }), "file.data", TEXT);
	assert_field(HTTP(CODED("zstd, gzip, br"), { TO_CLIENT, brotli(pack(zstd(SPAN(TEXT)), IGZIP_GZIP)) }),
		     "file.data", TEXT);
	assert_field(HTTP(CLIENT("PUT / HTTP/1.1\r\nContent-Encoding: br\r\nContent-Length: 99\r\n\r\n"),
			  { TO_SERVER, brotli(SPAN(TEXT)) }),
		     "http.request_body", TEXT);
}

#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
#define SKIPPABLE "\x53\x2a\x4d\x18\x03\0\0\0xyz"

static void zstd_frames(void **state)
{
	assert_field(HTTP(CODED("zstd"), SERVER(SKIPPABLE), { TO_CLIENT, zstd(SPAN(TEXT)) },
			  SERVER(SKIPPABLE), { TO_CLIENT, zstd(SPAN("")) }, { TO_CLIENT, zstd(SPAN("!")) },
			  SERVER("tail")),
		     "file.data", TEXT "!tail");
	assert_false(
		recorded_outcome(HTTP(CODED("zstd"), SERVER(ZSTD_MAGIC "\0\x68\x09\0\0x")))->uninspected);
}

/* A body that is written piece by piece, and measured. */
struct run {
	struct settings settings;
	struct counters counters;
	struct parse parse;
	struct inflation *inflation;
	size_t total;
	uint32_t sum;
	unsigned faults;
	char start[sizeof TEXT];
};

static bool has_time(struct parse *parse)
{
	return true;
}

static const struct parse_sink patient_sink = { .may_go_on = has_time };

static void measure(struct parse *parse, void *user, struct span bytes)
{
	struct run *run = user;
	if (run->total < strlen(TEXT))
		memcpy(run->start + run->total, bytes.data, min_u64(bytes.len, strlen(TEXT) - run->total));
	run->sum = isal_adler32(run->sum, bytes.data, bytes.len);
	run->total += bytes.len;
}

static void run_init(struct run *run, size_t memory)
{
	*run = (struct run){ settings_default, .sum = 1 };
	run->parse = (struct parse){ &run->settings, arena_create(memory), &run->counters,
				     protocol_worker_create(&settings_default), &patient_sink };
}

static struct inflation *run_begin(struct run *run, enum coding coding, unsigned layers)
{
	return run->inflation =
		       inflation_create(&run->parse, (enum coding[]){ coding, coding }, layers, measure, run);
}

static void run_write(struct run *run, struct span bytes)
{
	while (bytes.len) {
		const size_t len = min_u64(bytes.len, SEGMENT);
		run->parse.inflated = 0;
		run->faults |= inflation_write(&run->parse, run->inflation,
					       (struct span){ span_take(&bytes, len), len });
	}
}

static void run_fini(struct run *run)
{
	inflation_finish(&run->parse, run->inflation);
	assert_int_equal(arena_used(run->parse.arena), 0);
	protocol_worker_destroy(run->parse.worker);
	arena_destroy(run->parse.arena);
}

static struct run run_whole(enum coding coding, unsigned layers, struct span bytes)
{
	struct run run;
	run_init(&run, 64 * MIB);
	run_begin(&run, coding, layers);
	run_write(&run, bytes);
	run_fini(&run);
	return run;
}

static struct span coded(enum coding coding, struct span plain)
{
	return coding == CODING_GZIP   ? pack(plain, IGZIP_GZIP)
	       : coding == CODING_ZSTD ? zstd(plain)
				       : brotli(plain);
}

static const enum coding each_coding[] = { CODING_GZIP, CODING_BROTLI, CODING_ZSTD };

static void what_precedes_corrupt_data_is_given(void **state)
{
	const struct {
		enum coding coding;
		struct span bytes;
	} cases[] = {
		{ CODING_DEFLATE, SPAN("\0\x04\0\xfb\xfftext\xff") },
		{ CODING_BROTLI, SPAN("\x30\0\x10text\xff\xff\xff") },
		{ CODING_ZSTD, SPAN(ZSTD_MAGIC "\0\0\x20\0\0text\xff\xff\xff") },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const struct run run = run_whole(cases[i].coding, 1, cases[i].bytes);
		assert_memory_equal(run.start, "text", 4);
		assert_int_equal(run.faults, INFLATE_CORRUPT);
		assert_int_equal(run.parse.limit, LIMIT_none);
	}
}

static void what_only_a_client_might_decode_is_a_limit(void **state)
{
	assert_int_equal(run_whole(CODING_ZSTD, 1, SPAN(ZSTD_MAGIC "\0\x70\x09\0\0x")).parse.limit,
			 LIMIT_http_undecodable);
	assert_int_equal(run_whole(CODING_ZSTD, 1, SPAN("\x27\xb5\x2f\xfd")).parse.limit,
			 LIMIT_http_undecodable);

	struct run run;
	run_init(&run, 64 * MIB);
	run_begin(&run, CODING_BROTLI, 1);
	run_write(&run, SPAN("\x30\0\x10te"));
	run_write(&run, SPAN("xt\xff\xff\xff"));
	run_fini(&run);
	assert_int_equal(run.parse.limit, LIMIT_http_undecodable);
}

static void no_memory_is_a_limit(void **state)
{
	for (size_t i = 0; i < COUNT_OF(each_coding); i++) {
		struct run run;
		run_init(&run, ARENA_LARGEST);
		run_begin(&run, each_coding[i], 1);
		run_write(&run, coded(each_coding[i], SPAN(TEXT)));
		run_fini(&run);
		assert_int_equal(run.parse.limit, LIMIT_parser_memory);
	}
}

static void a_crowded_worker_gives_the_same_bytes_from_less_memory(void **state)
{
	static uint8_t plain[200 * KIB];
	uint64_t seed = 1;
	for (size_t i = 0; i < sizeof plain; i++)
		plain[i] = (uint8_t)('a' + random_below(&seed, 8));
	for (size_t i = 0; i < COUNT_OF(each_coding); i++) {
		struct span rest = coded(each_coding[i], (struct span){ plain, sizeof plain });
		struct run run;
		run_init(&run, 64 * MIB);
		run.settings.http_inflaters = 1;
		struct inflation *first = run_begin(&run, each_coding[i], 1);
		run_begin(&run, each_coding[i], 1);
		run_write(&run, (struct span){ span_take(&rest, 4 * KIB), 4 * KIB });
		assert_in_range(arena_used(run.parse.arena), 4 * KIB, 8 * KIB);
		run_write(&run, rest);
		inflation_finish(&run.parse, first);
		run_fini(&run);
		assert_int_equal(run.total, sizeof plain);
		assert_int_equal(run.sum, isal_adler32(1, plain, sizeof plain));
		assert_int_equal(run.counters.value[COUNTER_inflate_bytes], sizeof plain);
	}
}

static void blank_bodies_are_no_bombs(void **state)
{
	const struct span zeros = { calloc(1, 48 * MIB), 48 * MIB };
	for (size_t i = 0; i < COUNT_OF(each_coding); i++) {
		const struct run run = run_whole(each_coding[i], 1, coded(each_coding[i], zeros));
		assert_int_equal(run.total, zeros.len);
		assert_int_equal(run.parse.limit, LIMIT_none);
	}
	free((void *)zeros.data);
}

static void a_bomb_is_stopped(void **state)
{
	const struct span zeros = { calloc(1, 96 * MIB), 96 * MIB };
	struct run run = run_whole(CODING_GZIP, 2,
				   pack(pack((struct span){ zeros.data, 16 * MIB }, IGZIP_GZIP), IGZIP_GZIP));
	assert_int_equal(run.faults, INFLATE_BOMB);
	assert_in_range(run.total, MIB / 2, 2 * MIB);
	assert_int_equal(run.parse.limit, LIMIT_http_inflate_ratio);

	run = run_whole(CODING_BROTLI, 1, brotli(zeros));
	assert_in_range(run.total, 64 * MIB, 68 * MIB);
	assert_int_equal(run.parse.limit, LIMIT_http_inflate_ratio);
	free((void *)zeros.data);
}

static void each_byte_comes_as_soon_as_zlib_has_it(void **state)
{
	static uint8_t plain[6000], packed[2 * sizeof plain], unpacked[sizeof plain];
	uint64_t seed = 1;
	for (unsigned round = 0; round < 60; round++) {
		const uint32_t letters = 2 + 4 * round;
		for (size_t i = 0; i < sizeof plain; i++)
			plain[i] = (uint8_t)random_below(&seed, 1 + random_below(&seed, letters));
		z_stream packer = { plain, sizeof plain, .next_out = packed, .avail_out = sizeof packed };
		assert_int_equal(deflateInit2(&packer, 6, Z_DEFLATED, MAX_WBITS, 1 + (int)round % 8,
					      round % 3 ? Z_DEFAULT_STRATEGY : Z_HUFFMAN_ONLY),
				 Z_OK);
		assert_int_equal(deflate(&packer, Z_SYNC_FLUSH), Z_OK);
		z_stream client = { packed, .next_out = unpacked, .avail_out = sizeof unpacked };
		assert_int_equal(inflateInit(&client), Z_OK);

		struct run run;
		run_init(&run, 64 * MIB);
		run_begin(&run, CODING_DEFLATE, 1);
		for (size_t at = 0, len; at < packer.total_out; at += len) {
			len = min_u64(1 + random_below(&seed, round % 2 ? 2 : 200), packer.total_out - at);
			client.avail_in = (uInt)len;
			assert_int_equal(inflate(&client, Z_SYNC_FLUSH), Z_OK);
			run_write(&run, (struct span){ packed + at, len });
			assert_int_equal(run.total, client.total_out);
		}
		assert_int_equal(run.sum, isal_adler32(1, plain, sizeof plain));
		run_fini(&run);
		deflateEnd(&packer);
		inflateEnd(&client);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_wrapper),
		cmocka_unit_test(every_optional_part_of_a_gzip_header),
		cmocka_unit_test(later_members),
		cmocka_unit_test(stacked_codings),
		cmocka_unit_test(a_false_label_hides_nothing),
		cmocka_unit_test(other_codings),
		cmocka_unit_test(brotli_and_zstd),
		cmocka_unit_test(zstd_frames),
		cmocka_unit_test(what_precedes_corrupt_data_is_given),
		cmocka_unit_test(what_only_a_client_might_decode_is_a_limit),
		cmocka_unit_test(no_memory_is_a_limit),
		cmocka_unit_test(a_crowded_worker_gives_the_same_bytes_from_less_memory),
		cmocka_unit_test(blank_bodies_are_no_bombs),
		cmocka_unit_test(a_bomb_is_stopped),
		cmocka_unit_test(each_byte_comes_as_soon_as_zlib_has_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
