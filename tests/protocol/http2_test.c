#include "protocol/web.h"

#define HTTP2(...) TALK("http2", 80, __VA_ARGS__)
#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define FRAME(len, type, flags, stream) "\0\0" len type flags "\0\0\0" stream
#define SETTINGS FRAME("\x06", "\x04", "\0", "\0") "\0\x02\0\0\0\x01"
#define DATA(len, flags, stream) FRAME(len, "\0", flags, stream)
#define HEADERS(len, flags, stream) FRAME(len, "\x01", flags, stream)

/* RFC 7541 C.4.1 and C.3.2: the second refers to the first. */
#define FIRST_REQUEST                                                                                        \
	HEADERS("\x11", "\x05", "\x01")                                                                      \
	"\x82\x86\x84\x41\x8c\xf1\xe3\xc2\xe5\xf2\x3a\x6b\xa0\xab\x90\xf4"                                   \
	"\xff"
#define SECOND_REQUEST HEADERS("\x04", "\x05", "\x03") "\x82\x86\x85\xbe"
#define STATUS_200(stream) HEADERS("\x01", "\x04", stream) "\x88"

static void probing(void **state)
{
	assert_string_equal(probed(ON_TCP, 1, TO_SERVER, SPAN(PREFACE)), "http2");
	assert_string_equal(probed(ON_TCP, 1, TO_CLIENT, SPAN(SETTINGS)), "http2");
}

static void interleaved_streams(void **state)
{
	const struct conversation *talk = HTTP2(
		CLIENT(PREFACE SETTINGS FIRST_REQUEST SECOND_REQUEST),
		SERVER(SETTINGS STATUS_200("\x03") STATUS_200("\x01") DATA("\x01", "\0", "\x01") "x" DATA(
			"\x05", "\x09", "\x03") "\x02"
						"yy"
						"\0\0" DATA("\x01", "\x01", "\x01") "z"));
	assert_field(talk, "http.uri", "/|/index.html");
	assert_field(talk, "http.host", "www.example.com|www.example.com");
	assert_field(talk, "http.request_line", "GET / HTTP/2" CRLF "|GET /index.html HTTP/2" CRLF);
	assert_field(talk, "http.response_line", "HTTP/2 200" CRLF "|HTTP/2 200" CRLF);
	assert_field(talk, "http.response_header", ":status: 200|:status: 200");
	assert_field(talk, "file.name", "/|/index.html");
	assert_field(talk, "file.data", "yy|xz");
}

static void padding_priority_and_continuation(void **state)
{
	const struct conversation *talk = HTTP2(CLIENT(
		PREFACE HEADERS("\x0b", "\x29", "\x01") "\x01"
							"\0\0\0\0\x10"
							"\x82\x04\x02/"
							"\0" FRAME("\x01", "\x09", "\x04", "\x01") "p"));
	assert_field(talk, "http.uri", "/p");
	assert_field(talk, "http2.priority", "16");
}

static void an_empty_header_block(void **state)
{
	assert_field(HTTP2(CLIENT(PREFACE HEADERS("\0", "\x05", "\x01"))), "http.request_line",
		     "  HTTP/2" CRLF);
}

static void a_promise_is_a_request(void **state)
{
	const struct conversation *talk =
		HTTP2(SERVER(FRAME("\x06", "\x05", "\x04", "\x01") "\0\0\0\x02\x82\x85" STATUS_200("\x02")
				     DATA("\x01", "\x01", "\x02") "x"));
	assert_field(talk, "http.uri", "/index.html");
	assert_field(talk, "file.name", "/index.html");
}

static void frame_keywords(void **state)
{
	const struct conversation *talk =
		HTTP2(SERVER(SETTINGS FRAME("\x08", "\x07", "\0", "\0") "\0\0\0\x01\0\0\0\x02"));
	assert_int_equal(recorded_matches(talk, "http2.frametype", DIALECT_SURICATA, "GOAWAY"), 1);
	assert_int_equal(recorded_matches(talk, "http2.frametype", DIALECT_SURICATA, "LEAVE"), -1);
	assert_int_equal(recorded_matches(talk, "http2.errorcode", DIALECT_SURICATA, "INTERNAL_ERROR"), 1);
	assert_int_equal(recorded_matches(talk, "http2.settings", DIALECT_SURICATA, "SETTINGS_ENABLE_PUSH>0"),
			 1);
	assert_int_equal(recorded_matches(talk, "http2.settings", DIALECT_SURICATA, "SETTINGS_ENABLE_PUSH=0"),
			 0);
}

static void data_outlives_a_broken_header_table(void **state)
{
	const struct conversation *talk =
		HTTP2(SERVER(HEADERS("\x01", "\x04", "\x01") "\xfe" DATA("\x01", "\x01", "\x01") "x"));
	assert_field(talk, "file.data", "x");
	assert_counted(talk, http2_lost, 1);
	assert_true(recorded_outcome(talk)->uninspected);
}

static void too_many_streams(void **state)
{
	struct settings settings = settings_default;
	struct conversation talk = *HTTP2(SERVER(STATUS_200("\x01") DATA("\x01", "\0", "\x01") "x" STATUS_200(
		"\x03") DATA("\x01", "\x01", "\x03") "y"));
	settings.http2_streams = 1;
	talk.settings = &settings;
	assert_field(&talk, "file.data", "x|y");
	assert_counted(&talk, http2_streams_full, 1);
}

/* The frames again and again, each time for the next stream after the first. They are `each` bytes long. */
static struct span on_many_streams(struct span frames, size_t each, unsigned count)
{
	const struct span all = repeated(frames, count);
	for (size_t at = 0; at < all.len; at += each) {
		const size_t id = 3 + 2 * (at / frames.len);
		((uint8_t *)all.data)[at + 7] = (uint8_t)(id >> 8);
		((uint8_t *)all.data)[at + 8] = (uint8_t)id;
	}
	return all;
}

static void hundreds_of_streams_are_no_limit(void **state)
{
	const struct conversation *talk =
		HTTP2(SERVER(STATUS_200("\x01") DATA("\x01", "\0", "\x01") "x"),
		      { TO_CLIENT, on_many_streams(SPAN(STATUS_200("\0")), 10, 600) },
		      SERVER(DATA("\x01", "\x01", "\x01") "y"));
	assert_field(talk, "file.data", "xy");
	assert_false(recorded_outcome(talk)->uninspected);
}

static void cancelled_streams_do_not_add_up(void **state)
{
	struct settings settings = settings_default;
	struct conversation talk = *HTTP2(
		CLIENT(PREFACE),
		{ TO_SERVER, on_many_streams(SPAN(HEADERS("\x04", "\x04", "\0") "\x83\x86\x84\x90" FRAME(
						     "\x04", "\x03", "\0", "\0") "\0\0\0\x08"),
					     13, 100) });
	settings.http2_streams = 2;
	talk.settings = &settings;
	assert_counted(&talk, http_requests, 100);
	assert_false(recorded_outcome(&talk)->uninspected);
}

static void what_follows_a_gap_is_a_body(void **state)
{
	const struct conversation *talk = HTTP2(SERVER(SETTINGS), { TO_CLIENT, SPAN("text"), .gap = 5 });
	assert_field(talk, "file.data", "text");
	assert_false(recorded_outcome(talk)->uninspected);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(probing),
		cmocka_unit_test(interleaved_streams),
		cmocka_unit_test(padding_priority_and_continuation),
		cmocka_unit_test(an_empty_header_block),
		cmocka_unit_test(a_promise_is_a_request),
		cmocka_unit_test(frame_keywords),
		cmocka_unit_test(data_outlives_a_broken_header_table),
		cmocka_unit_test(too_many_streams),
		cmocka_unit_test(hundreds_of_streams_are_no_limit),
		cmocka_unit_test(cancelled_streams_do_not_add_up),
		cmocka_unit_test(what_follows_a_gap_is_a_body),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
