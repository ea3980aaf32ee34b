/* The form of each buffer. The expected values are what Suricata 7 and Snort 3 were seen to give. */
#include <stdio.h>

#include "protocol/web.h"

#define UNTIDY_REQUEST                                                                                       \
	CLIENT("POST  /x  HTTP/1.1\r\nHost: Ab.C:80\nX-A:  1 \r\nCookie: a=%41\r\nx-a: 2\r\nF: a\r\n b\r\n"  \
	       "Cookie: b=2\r\nSp : %41\r\nContent-Length: 7\r\nContent-Length: 7\r\n\r\na=%41+b")

static void tidy_request(void **state)
{
	const struct conversation *talk =
		HTTP(CLIENT("GET /a?b HTTP/1.1\r\nHost: h\r\nCookie: c\r\nUser-Agent: u\r\n\r\n"));
	assert_field(talk, "http.method", "GET");
	assert_field(talk, "http.request_line", "GET /a?b HTTP/1.1");
	assert_field(talk, "http.protocol", "HTTP/1.1");
	assert_field(talk, "http.user_agent", "u");
	assert_field(talk, "http.referer", "");
	assert_field(talk, "http.header", "Host: h" CRLF "User-Agent: u" CRLF);
	assert_field(talk, "http.header.raw", "Host: h" CRLF "Cookie: c" CRLF "User-Agent: u" CRLF CRLF);
	assert_field(talk, "http.start",
		     "GET /a?b HTTP/1.1" CRLF "Host: h" CRLF "Cookie: c" CRLF "User-Agent: u" CRLF CRLF);
	assert_field(talk, "http.request_header", "Host: h|Cookie: c|User-Agent: u");
	assert_field(talk, "snort.http_header", "Host: h" CRLF "User-Agent: u");
	assert_field(talk, "snort2.http_header", "Host: h" CRLF "User-Agent: u" CRLF CRLF);
}

static void suricata_tidies_and_joins_headers(void **state)
{
	const struct conversation *talk = HTTP(UNTIDY_REQUEST);
	assert_field(talk, "http.header",
		     "Host: Ab.C:80" CRLF "X-A: 1, 2" CRLF "F: a b" CRLF "Sp: %41" CRLF
		     "Content-Length: 7" CRLF);
	assert_field(talk, "http.header_names",
		     CRLF "Host" CRLF "X-A" CRLF "Cookie" CRLF "F" CRLF "Sp" CRLF "Content-Length" CRLF CRLF);
	assert_field(talk, "http.cookie", "a=%41, b=2");
	assert_field(talk, "http.host", "ab.c");
	assert_field(talk, "http.host.raw", "Ab.C:80");
	assert_field(talk, "http.request_body", "a=%41+b");
}

static void snort_decodes_headers_where_they_lie(void **state)
{
	struct conversation talk = *HTTP(UNTIDY_REQUEST);
	assert_field(&talk, "snort.http_header",
		     "Host: Ab.C:80\\x0aX-A:  1 " CRLF "x-a: 2" CRLF "F: a" CRLF " b" CRLF "Sp : A" CRLF
		     "Content-Length: 7" CRLF "Content-Length: 7");
	assert_field(&talk, "snort.http_cookie", "a=A,b=2");
	assert_field(&talk, "snort.http_raw_cookie", "a=%41,b=2");
	assert_field(&talk, "snort.http_client_body", "a=A+b");
	talk.parameter = "field x-a";
	assert_field(&talk, "snort.http_header", "1,2");
}

static void response_fields(void **state)
{
	const struct conversation *talk = HTTP(
		CLIENT("GET /d/f.txt?x HTTP/1.1\r\n\r\n"),
		SERVER("HTTP/1.1 200 Very OK\r\nSet-Cookie: a\r\nServer: s\r\nSet-Cookie: b\r\n\r\nbody"));
	assert_field(talk, "http.stat_code", "200");
	assert_field(talk, "http.stat_msg", "Very OK");
	assert_field(talk, "http.cookie", "a, b");
	assert_field(talk, "http.header", "Server: s" CRLF);
	assert_field(talk, "file.name", "/d/f.txt");
	assert_field(talk, "filesize", "4");
	assert_field(talk, "http.uri", "/d/f.txt?x");
	assert_field(talk, "snort.http_uri", "/d/f.txt?x|/d/f.txt?x");
}

static void targets_are_normalised(void **state)
{
	static const struct {
		const char *target, *suricata, *snort;
	} rows[] = {
		{ "/a//b/./c/../%41%2f%5c\\D+e%2541%u0041%zz?q=%41+b//../%2541\\#f%41",
		  "/a/b/A/D+e%41A%zz?q=A+b//../%41\\#fA", "/a/b/A/D eA%u0041%zz?q=A b//../A/#fA" },
		{ "http://u:p@Ex.COM:81/a/../../b/.?x", "/b?x", "/b/?x" },
		{ "/a/%2e%2e/b;p/c%3fd/../e%", "/b;p/e%", "/b;p/e%" },
		{ "/c%e9%c0%af%c3%a9", "/c?/\\xe9", "/c\\xe9/\\xe9" },
		{ "/a%uff0fb%u1234", "/a/b?", "/a%uff0fb%u1234" },
		{ "/a/b/../", "/a", "/a/" },
		{ "/a/.../b/", "/a/.../b/", "/a/.../b/" },
		{ "/..", "", "/" },
		{ "/%%41%25%25", "/%A%%", "/A%%" },
		{ "../a/./b/..", "a", "../a/./b/.." },
		{ "/a b c", "/a", "/a b c" },
		{ "*", "*", "*" },
	};
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		char request[256];
		int len = snprintf(request, sizeof request, "GET %s HTTP/1.0\r\n\r\n", rows[i].target);
		const struct conversation *talk = HTTP({ TO_SERVER, { (uint8_t *)request, (size_t)len } });
		assert_field(talk, "http.uri", rows[i].suricata);
		assert_field(talk, "snort.http_uri", rows[i].snort);
	}
}

static void a_host_in_the_target_wins(void **state)
{
	struct conversation talk =
		*HTTP(CLIENT("GET http://u@Ex.com:81/p?q HTTP/1.1\r\nHost: other\r\n\r\n"));
	assert_field(&talk, "http.host", "ex.com");
	assert_event(&talk, "http.host_header_ambiguous", 1);
	talk.parameter = "query";
	assert_field(&talk, "snort.http_uri", "q");
}

static void events(void **state)
{
	const struct conversation *talk =
		HTTP(CLIENT("GET / HTTP/1.1\r\nAuthorization: x\r\nTransfer-Encoding: foo\r\nnocolon\r\n\r\n"
			    "GET / HTTP/1.1\r\nHost: h\r\nAuthorization: Basic x\r\n\r\n"));
	assert_event(talk, "http.request_auth_unrecognized", 1);
	assert_event(talk, "http.invalid_transfer_encoding_value_in_request", 1);
	assert_event(talk, "http.missing_host_header", 1);
	assert_event(talk, "http.request_field_missing_colon", 1);
	assert_event(talk, "http.request_header_host_invalid", 0);
	assert_event(talk, "http.no_such_event", -1);
}

static void form_uploads_are_files(void **state)
{
	const struct conversation *talk = HTTP(
		CLIENT("POST /m HTTP/1.0\r\nContent-Type: multipart/form-data; boundary=\"B\"\r\n\r\n"
		       "--B\r\nContent-Disposition: form-data; name=a\r\n\r\nv\r\n"
		       "--B\r\nContent-Disposition: form-data; name=\"x;filename=y\"; filename=\"n\"\r\n\r\n"
		       "A\r\n--Bx\r\r\n"
		       "--B\nContent-Disposition: form-data;\n filename=o\n\nZ\n--B--\r\n"));
	assert_field(talk, "file.name", "n|o");
	assert_field(talk, "file.data", "A" CRLF "--Bx\\x0d|Z");
	assert_field(talk, "filesize", "8|1");
}

#define PAGE(type, body) HTTP(SERVER("HTTP/1.1 200 OK\r\nContent-Type: " type "\r\n\r\n" body))

static void wide_pages_are_narrowed_for_snort_alone(void **state)
{
	assert_field(PAGE("a/b; charset=UTF-16LE", "x\0y\0"), "snort.file_data", "xy");
	assert_field(PAGE("a/b; charset=UTF-16LE", "x\0y\0"), "file.data", "x\\x00y\\x00");
	assert_field(PAGE("a/b;charset=\"utf-16be\"", "\0x\0y\0z"), "snort.file_data", "xyz");
	assert_field(PAGE("a/b; charset=utf-32be", "\0\0\0x\0\0\0y"), "snort.file_data", "xy");
	assert_field(PAGE("a/b; charset=utf-16", "x\0"), "snort.file_data", "x");
}

static void a_byte_order_mark_outranks_the_label(void **state)
{
	assert_field(PAGE("text/html; charset=utf-16le", "\xfe\xff\0x\0y"), "snort.file_data", "xy");
	assert_field(PAGE("text/html; charset=utf-8", "\xff\xfex\0y\0"), "snort.file_data", "xy");
	assert_field(PAGE("text/html", "\xff\xfe\0\0x\0\0\0y\0\0\0"), "snort.file_data", "xy");
	assert_field(PAGE("text/html", "x\0y\0z\0"), "snort.file_data", "xyz");
}

static void other_bodies_are_not_narrowed(void **state)
{
	assert_field(PAGE("text/html; charset=utf-16", "plain"), "snort.file_data", "plain");
	assert_field(PAGE("text/html", "p"), "snort.file_data", "p");
	assert_field(PAGE("text/html", "x\0yz\0"), "snort.file_data", "x\\x00yz\\x00");
	assert_field(PAGE("image/png", "\xff\xfex\0"), "snort.file_data", "\\xff\\xfex\\x00");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tidy_request),
		cmocka_unit_test(suricata_tidies_and_joins_headers),
		cmocka_unit_test(snort_decodes_headers_where_they_lie),
		cmocka_unit_test(response_fields),
		cmocka_unit_test(targets_are_normalised),
		cmocka_unit_test(a_host_in_the_target_wins),
		cmocka_unit_test(events),
		cmocka_unit_test(form_uploads_are_files),
		cmocka_unit_test(wide_pages_are_narrowed_for_snort_alone),
		cmocka_unit_test(a_byte_order_mark_outranks_the_label),
		cmocka_unit_test(other_bodies_are_not_narrowed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
