/* Where HTTP/1 messages begin and end. */
#include <stdio.h>

#include "protocol/web.h"

#define GET "GET / HTTP/1.1\r\nHost: h\r\n\r\n"
#define SIZED(len) "HTTP/1.1 200 OK\r\nContent-Length: " #len "\r\n\r\n"
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
#define CLIENT_HELLO "\x16\x03\x01\x00\x30\x01\x00\x00\x2c\x03\x03"

static void probing(void **state)
{
	assert_string_equal(probed(ON_TCP, 1, TO_SERVER, SPAN("GET /")), "http");
	assert_string_equal(probed(ON_TCP, 1, TO_SERVER, SPAN("\r\nget /a")), "http");
	assert_string_equal(probed(ON_TCP, 1, TO_SERVER, SPAN("GE")), "more");
	assert_string_equal(probed(ON_TCP, 1, TO_SERVER, SPAN("BREW /pot HTTP/1.1\r\n")), "http");
	assert_string_equal(probed(ON_TCP, 1, TO_SERVER, SPAN("BREW /pot\r\n")), "no");
	assert_string_equal(probed(ON_TCP, 1, TO_SERVER, SPAN("OPTIONS rtsp://h RTSP/1.0\r\n")), "no");
	assert_string_equal(probed(ON_TCP, 1, TO_CLIENT, SPAN("HTTP/1.1 200")), "http");
	assert_string_equal(probed(ON_TCP, 1, TO_SERVER, SPAN("HTTP/1.1 200")), "no");
	assert_string_equal(probed_midstream(1, TO_SERVER, SPAN("HTTP/1.1 200")), "http reversed");
}

static void responses_without_bodies(void **state)
{
	const struct conversation *talk = HTTP(
		CLIENT("HEAD /a HTTP/1.1\r\n\r\nGET /b HTTP/1.1\r\n\r\nBREW /c HTTP/1.1\r\n\r\n"),
		SERVER(SIZED(5) "HTTP/1.1 304 x\r\nContent-Length: 5\r\n\r\nHTTP/1.1 100 x\r\n\r\n" SIZED(
			2) "hi"));
	assert_field(talk, "http.uri", "/a|/b|/c");
	assert_field(talk, "http.stat_code", "200|304|200");
	assert_field(talk, "snort.http_stat_code", "200|304|100|200");
	assert_field(talk, "file.name", "/c");
	assert_field(talk, "file.data", "hi");
}

static void odd_chunks_and_trailers(void **state)
{
	const struct conversation *talk = HTTP(
		CLIENT("POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: Chunked\r\n\r\n"
		       " 0002;x=y\r\nab\r\n\r\nA\n0123456789\n0\r\nT: v\r\n\r\nGET /next HTTP/1.0\r\n\r\n"));
	assert_field(talk, "http.request_body", "ab0123456789");
	assert_field(talk, "snort.http_trailer", "T: v");
	assert_field(talk, "http.uri", "/|/next");
}

static void a_broken_chunk_hides_nothing(void **state)
{
	const struct conversation *talk =
		HTTP(CLIENT(GET GET), SERVER(CHUNKED "1\r\na\r\nxyz\r\n" SIZED(1) "b"));
	assert_field(talk, "file.data", "axyz" CRLF "|b");
	assert_event(talk, "http.invalid_response_chunk_len", 1);
}

static void a_name_with_a_control_byte_frames_nothing(void **state)
{
	assert_field(HTTP(CLIENT("GET /a HTTP/1.1\r\nContent\rLength: 99\r\n\r\nGET /b HTTP/1.1\r\n\r\n")),
		     "http.uri", "/a|/b");
}

static void version_0_9(void **state)
{
	const struct conversation *talk = HTTP(CLIENT("GET /old\r\n"), SERVER("<html>\r\nHTML"));
	assert_field(talk, "http.uri", "/old");
	assert_field(talk, "file.name", "/old");
	assert_field(talk, "file.data", "<html>" CRLF "HTML");
}

static void any_first_line_is_a_request(void **state)
{
	assert_field(HTTP(CLIENT("1=? a HTTP/1.1\r\n\r\n")), "http.method", "1=?");
}

static void stray_bytes_are_a_body(void **state)
{
	const struct conversation *talk = HTTP(CLIENT(GET "some junk\r\nmore\r\nGET /b HTTP/1.1\r\n\r\n"));
	assert_field(talk, "http.request_body", "some junk" CRLF "more" CRLF);
	assert_field(talk, "http.uri", "/|/b");
}

static void unfinished_heads_are_inspected(void **state)
{
	assert_field(HTTP(CLIENT("GET /cut")), "http.uri", "/cut");
	assert_field(HTTP(CLIENT("GET / HTTP/1.1\r\nUser-Agent: cu")), "http.user_agent", "cu");
	assert_field(HTTP({ TO_SERVER, SPAN("GET / HTTP/1.1\r\nUser-Agent: a"), .close = true },
			  CLIENT("b\r\n\r\n")),
		     "http.user_agent", "a|ab");
}

static void gaps(void **state)
{
	assert_field(HTTP(SERVER(SIZED(6) "ab"), { TO_CLIENT, SPAN("ef" SIZED(1) "g"), .gap = 2 }),
		     "file.data", "abef|g");
	assert_field(HTTP(SERVER(SIZED(6) "ab"), { TO_CLIENT, SPAN("x\n" SIZED(1) "g"), .gap = 50 }),
		     "file.data", "ab|x\\x0a|g");
	assert_field(HTTP(SERVER(CHUNKED "2\r\nab"), { TO_CLIENT, SPAN("cd"), .gap = 50 }), "file.data",
		     "abcd");
}

static void only_the_server_ends_http(void **state)
{
	const struct conversation *refused =
		HTTP(CLIENT("CONNECT h:443 HTTP/1.1\r\n\r\n"),
		     SERVER("HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n"),
		     CLIENT("GET /a HTTP/1.1\r\nUpgrade: websocket\r\n\r\n"), SERVER(SIZED(0)),
		     CLIENT("GET /b HTTP/1.1\r\n\r\n"), SERVER("HTTP/1.1 101 Unasked\r\n\r\n"));
	assert_field(refused, "http.uri", "/a|/b");
	assert_string_equal(recorded_outcome(refused)->protocol, "http");

	assert_string_equal(recorded_outcome(HTTP(CLIENT("CONNECT h:443 HTTP/1.1\r\n\r\n"), SERVER(SIZED(9)),
						  CLIENT(CLIENT_HELLO)))
				    ->protocol,
			    "tls");
	assert_string_equal(recorded_outcome(HTTP(CLIENT("GET / HTTP/1.1\r\nUpgrade: h2c\r\n\r\n"),
						  SERVER("HTTP/1.1 101 x\r\nUpgrade: h2c\r\n\r\n")))
				    ->protocol,
			    "http2");
}

static void a_head_past_the_limit(void **state)
{
	struct settings settings = settings_default;
	struct conversation talk = *HTTP(CLIENT(
		"GET /a HTTP/1.1\r\nUser-Agent: 0123456789012345678901234567890123456789\r\nX: y\r\n\r\n"
		"GET /b HTTP/1.1\r\n\r\n"));
	settings.http_head_size = 64;
	talk.settings = &settings;
	assert_field(&talk, "http.uri", "/a|/b");
	assert_field(&talk, "http.user_agent", "01234567890123456789012345678901234");
	assert_true(recorded_outcome(&talk)->uninspected);
	assert_counted(&talk, protocol_too_long, 1);
}

/* The recorder also plays each head a byte at a time, which never takes the short way for tidy lines. */
static void tidy_lines_read_as_any_other(void **state)
{
	static const char *const names[] = { "Host", "a", "A", "X-Quite-A-Long-Name", "Cookie" };
	static const char *const values[] = { "v", "a: b", "a value of more than sixteen bytes" };
	static const char flaws[] = " \t\r\n:\1\377";
	uint64_t seed = 1;
	for (unsigned round = 0; round < 150; round++) {
		char head[512] = "GET / HTTP/1.1\r\n";
		size_t len = strlen(head);
		for (unsigned lines = 4; lines--;) {
			const char *name = names[random_below(&seed, COUNT_OF(names))];
			char *line = head + len;
			size_t size = (size_t)snprintf(line, sizeof head - len, "%s: %s\r\n", name,
						       values[random_below(&seed, COUNT_OF(values))]);
			const size_t colon = strlen(name);
			const size_t edges[] = {
				0, colon - 1, colon, colon + 1, colon + 2, size - 3, size - 2
			};
			if (!random_below(&seed, 4))
				line[edges[random_below(&seed, COUNT_OF(edges))]] =
					flaws[random_below(&seed, sizeof flaws - 1)];
			len += size;
		}
		len += (size_t)snprintf(head + len, sizeof head - len, "Last: of all the lines\r\n\r\n");
		assert_non_null(strstr(recorded(HTTP({ TO_SERVER, { (uint8_t *)head, len } }), "http.method"),
				       "GET"));
	}
}

static void many_headers(void **state)
{
	char head[1024] = "GET / HTTP/1.1\r\n";
	size_t len = strlen(head);
	for (unsigned i = 0; i < 70; i++)
		len += (size_t)snprintf(head + len, sizeof head - len, "h%u: %u\r\n", i % 50, i);
	struct conversation talk = *HTTP({ TO_SERVER, { (uint8_t *)head, len } }, CLIENT("\r\n"));
	talk.parameter = "field H19";
	assert_field(&talk, "snort.http_header", "19,69");
}

static void a_full_pipeline(void **state)
{
	struct settings settings = settings_default;
	struct conversation talk = *HTTP(CLIENT("GET /a HTTP/1.1\r\n\r\nGET /b HTTP/1.1\r\n\r\n"),
					 SERVER(SIZED(1) "a" SIZED(1) "b"), CLIENT("GET /c HTTP/1.1\r\n\r\n"),
					 SERVER(SIZED(1) "c"));
	settings.http_pipeline = 1;
	talk.settings = &settings;
	assert_field(&talk, "http.uri", "/a|/b|/c");
	assert_field(&talk, "file.name", "/a|/c");
	assert_counted(&talk, http_pipeline_full, 1);
	assert_true(recorded_outcome(&talk)->uninspected);
}

static void a_deep_pipeline_is_no_limit(void **state)
{
	enum { DEPTH = 300 };
	const struct conversation *talk =
		HTTP({ TO_SERVER, repeated(SPAN(GET), DEPTH) },
		     CLIENT("HEAD / HTTP/1.1\r\n\r\nGET /last HTTP/1.1\r\n\r\n"),
		     { TO_CLIENT, repeated(SPAN(SIZED(0)), DEPTH) }, SERVER(SIZED(99) SIZED(1) "x"));
	assert_field(talk, "file.name", "/last");
	assert_false(recorded_outcome(talk)->uninspected);
}

static void requests_do_not_pile_up_where_no_response_is_seen(void **state)
{
	struct conversation talk = *HTTP({ TO_SERVER, repeated(SPAN(GET), 40) });
	talk.is_one_sided = true;
	assert_counted(&talk, http_pipeline_full, 8);
	assert_false(recorded_outcome(&talk)->uninspected);
}

#define EXPECTING(len) "PUT /a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: " #len "\r\n\r\n"
#define REFUSAL "HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n"
#define GO_ON "HTTP/1.1 100 Continue\r\n\r\n"
#define NEXT "GET /next HTTP/1.1\r\n\r\n"

static void a_refused_body_may_be_left_out(void **state)
{
	assert_field(HTTP(CLIENT(EXPECTING(999)), SERVER(REFUSAL), CLIENT(NEXT NEXT)), "http.uri",
		     "/a|/next|/next");
	assert_field(HTTP(CLIENT(EXPECTING(999) NEXT)), "http.uri", "/a|/next");
	assert_field(HTTP(CLIENT(EXPECTING(12)), SERVER(REFUSAL), CLIENT(NEXT NEXT)), "http.uri",
		     "/a|/next|/next");
	assert_field(
		HTTP(CLIENT("PUT /a HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"),
		     SERVER(REFUSAL), CLIENT(NEXT)),
		"http.uri", "/a|/next");

	const struct conversation *retries =
		HTTP(CLIENT(EXPECTING(999)), SERVER(REFUSAL), CLIENT(EXPECTING(999)), SERVER(REFUSAL),
		     CLIENT(EXPECTING(4)), SERVER(GO_ON), CLIENT("body" NEXT), SERVER(SIZED(0) SIZED(1) "x"));
	assert_field(retries, "http.uri", "/a|/a|/a|/next");
	assert_false(recorded_outcome(retries)->uninspected);
}

static void a_refused_body_may_be_sent_all_the_same(void **state)
{
	const struct conversation *talk = HTTP(CLIENT(EXPECTING(6)), SERVER(REFUSAL), CLIENT("a=text" NEXT));
	assert_field(talk, "http.request_body", "a=text");
	assert_field(talk, "http.uri", "/a|/next");
	assert_field(HTTP(CLIENT(EXPECTING(22)), SERVER(GO_ON), CLIENT(NEXT)), "http.uri", "/a");
}

static void a_body_that_looks_like_a_request_hides_none(void **state)
{
#define DECOY "PUT /b HTTP/1.1\r\nContent-Length: 99\r\n\r\n" /* 39 bytes */
	assert_field(HTTP(CLIENT(EXPECTING(39)), SERVER(REFUSAL), CLIENT(DECOY NEXT)), "http.uri",
		     "/a|/b|/next");
	assert_true(recorded_outcome(HTTP(CLIENT(EXPECTING(999) EXPECTING(999) NEXT)))->uninspected);
}

static void lengths_that_differ_are_a_limit(void **state)
{
#define TWO_LENGTHS(second)                                                                                  \
	HTTP(CLIENT("PUT / HTTP/1.1\r\nContent-Length: 9\r\nContent-Length: " second "\r\n\r\n"))
	assert_true(recorded_outcome(TWO_LENGTHS("0"))->uninspected);
	assert_false(recorded_outcome(TWO_LENGTHS("9"))->uninspected);
}

static void any_token_is_a_method(void **state)
{
#define LONG_METHOD "A-METHOD-OF-A-GREAT-MANY-LETTERS-AND-A-GREAT-MANY-DASHES"
	assert_field(HTTP(CLIENT(GET "V2.0 /a HTTP/1.1\r\n\r\n" LONG_METHOD " /b HTTP/1.1\r\n\r\n")),
		     "http.uri", "/|/a|/b");
	assert_string_equal(probed(ON_TCP, 1, TO_SERVER, SPAN(LONG_METHOD "2 / HTTP/1.1\r\n")), "http");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(probing),
		cmocka_unit_test(responses_without_bodies),
		cmocka_unit_test(odd_chunks_and_trailers),
		cmocka_unit_test(a_broken_chunk_hides_nothing),
		cmocka_unit_test(a_name_with_a_control_byte_frames_nothing),
		cmocka_unit_test(version_0_9),
		cmocka_unit_test(any_first_line_is_a_request),
		cmocka_unit_test(stray_bytes_are_a_body),
		cmocka_unit_test(unfinished_heads_are_inspected),
		cmocka_unit_test(gaps),
		cmocka_unit_test(only_the_server_ends_http),
		cmocka_unit_test(a_head_past_the_limit),
		cmocka_unit_test(tidy_lines_read_as_any_other),
		cmocka_unit_test(many_headers),
		cmocka_unit_test(a_full_pipeline),
		cmocka_unit_test(a_deep_pipeline_is_no_limit),
		cmocka_unit_test(requests_do_not_pile_up_where_no_response_is_seen),
		cmocka_unit_test(a_refused_body_may_be_left_out),
		cmocka_unit_test(a_refused_body_may_be_sent_all_the_same),
		cmocka_unit_test(a_body_that_looks_like_a_request_hides_none),
		cmocka_unit_test(lengths_that_differ_are_a_limit),
		cmocka_unit_test(any_token_is_a_method),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
