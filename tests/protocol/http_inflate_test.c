#include <isa-l/igzip_lib.h>

#include "protocol/inflate.h"
#include "protocol/web.h"

#define TEXT "a text, a text, a text that compresses"
#define CODED(codings) SERVER("HTTP/1.1 200 OK\r\nContent-Encoding: " codings "\r\n\r\n")

enum { PACKED_MOST = 64 * 1024, PACKS_AT_ONCE = 4 };

/* The result lasts for the next few calls. */
static struct span pack(struct span plain, uint16_t wrapper)
{
	static uint8_t rooms[PACKS_AT_ONCE][PACKED_MOST];
	static struct isal_zstream stream;
	static unsigned turn;
	uint8_t *room = rooms[turn++ % PACKS_AT_ONCE];

	isal_deflate_stateless_init(&stream);
	stream.next_in = (uint8_t *)plain.data;
	stream.avail_in = (uint32_t)plain.len;
	stream.next_out = room;
	stream.avail_out = PACKED_MOST;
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
	assert_counted(HTTP(CODED("br"), SERVER("plain")), http_unknown_coding, 1);
}

static void the_pool_runs_out(void **state)
{
	struct settings settings = settings_default;
	settings.http_inflaters = 1;
	struct conversation talk =
		*HTTP(CLIENT("PUT / HTTP/1.1\r\nContent-Encoding: deflate\r\nContent-Length: 99\r\n\r\n"),
		      { TO_SERVER, SPAN("\x00\x09\x00\xf6\xff"
					"held") },
		      CODED("gzip"),
		      SERVER("\x1f\x8b\x08\x00"
			     "timeXO"
			     "rest"));
	talk.worker = protocol_worker_create(&settings);
	assert_field(&talk, "http.request_body", "held");
	assert_counted(&talk, inflate_no_room, 1);
	assert_true(recorded_outcome(&talk)->uninspected);
	protocol_worker_destroy(talk.worker);
}

static void count_bytes(struct parse *parse, void *total, struct span bytes)
{
	*(size_t *)total += bytes.len;
}

static void a_bomb_is_stopped(void **state)
{
	enum { BOMB = 16 * MIB };
	static const enum coding twice[] = { CODING_GZIP, CODING_GZIP };
	struct counters counters = { 0 };
	struct parse parse = { &settings_default, arena_create(16 * MIB), &counters,
			       protocol_worker_create(&settings_default) };
	uint8_t *zeros = calloc(1, BOMB);
	size_t total = 0;

	struct span bomb = pack(pack((struct span){ zeros, BOMB }, IGZIP_GZIP), IGZIP_GZIP);
	struct inflation *inflation = inflation_create(&parse, twice, COUNT_OF(twice), count_bytes, &total);
	assert_int_equal(inflation_write(&parse, inflation, bomb), INFLATE_BOMB);
	assert_in_range(total, MIB, 2 * MIB);
	assert_int_not_equal(parse.limit, LIMIT_none);
	inflation_finish(&parse, inflation);
	free(zeros);
	protocol_worker_destroy(parse.worker);
	arena_destroy(parse.arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_wrapper),
		cmocka_unit_test(every_optional_part_of_a_gzip_header),
		cmocka_unit_test(later_members),
		cmocka_unit_test(stacked_codings),
		cmocka_unit_test(a_false_label_hides_nothing),
		cmocka_unit_test(the_pool_runs_out),
		cmocka_unit_test(a_bomb_is_stopped),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
