#include "protocol/ftp/expect.h"
#include "protocol/web.h"

#define FTP(...) TALK("ftp", 21, __VA_ARGS__)

static const char *probed_data(uint16_t port)
{
	return probed(ON_TCP, port, TO_CLIENT, SPAN("~some file~\n"));
}

static void commands(void **state)
{
	const struct conversation *talk = FTP(CLIENT("USER  a b\r\nPASV\nquit\r\n"));
	assert_field(talk, "ftp.command", "USER|PASV|quit");
	assert_field(talk, "ftp.command_data", "a b");
}

static void a_passive_port_is_expected_once(void **state)
{
	struct parse data = { .address = { ADDRESS_V4_BASE | 0xc0000201, ADDRESS_V4_BASE | 0xc0000202 } };
	struct expectation expected;

	assert_string_equal(probed_data(1025), "no");
	recorded_outcome(FTP(SERVER("227 Entering (10,0,0,1,4,1)\r\n"), CLIENT("RETR a.txt\r\n")));
	assert_string_equal(probed_data(1025), "ftp-data");
	assert_true(expect_take(&data, (struct listener){ TO_CLIENT, 1025 }, &expected));
	assert_int_equal(expected.kind, TRANSFER_RETRIEVE);
	assert_true(span_equal((struct span){ expected.name, expected.name_len }, SPAN("a.txt")));
	assert_string_equal(probed_data(1025), "no");
}

static void an_extended_passive_port(void **state)
{
	recorded_outcome(FTP(SERVER("229 Entering (|||2000|)\r\n")));
	assert_string_equal(probed_data(2000), "ftp-data");
}

static void a_client_gives_away_only_its_own_ports(void **state)
{
	recorded_outcome(FTP(CLIENT("PORT 192,0,2,2,31,144\r\nEPRT |1|192.0.2.1|49152|\r\n")));
	assert_string_equal(probed(ON_TCP, 8080, TO_SERVER, SPAN("GET / HTTP/1.1\r\n")), "http");
	assert_string_equal(probed_midstream(20, TO_CLIENT, SPAN("~some file~\n")), "ftp-data reversed");
}

static void tls_starts_only_when_accepted(void **state)
{
	assert_string_equal(recorded_outcome(FTP(CLIENT("AUTH TLS\r\n"), SERVER("234 go\r\n")))->protocol,
			    "");
	assert_string_equal(recorded_outcome(FTP(CLIENT("AUTH TLS\r\n"), SERVER("502 no\r\n")))->protocol,
			    "ftp");
}

static void telnet_is_recognised(void **state)
{
	assert_string_equal(probed(ON_TCP, 1, TO_CLIENT, SPAN("\xff\xfd\x18")), "telnet");
}

static void a_long_line_is_read_or_a_limit(void **state)
{
	const struct conversation *talk =
		FTP(CLIENT("ADAT "), { TO_SERVER, repeated(SPAN("x"), 64000) }, CLIENT("end\r\n"));
	assert_string_equal(recorded(talk, "ftp.command_data") + 64000, "end");
	assert_false(recorded_outcome(talk)->uninspected);
	assert_true(recorded_outcome(FTP({ TO_SERVER, repeated(SPAN("x"), 140000) }))->uninspected);
}

static void a_flood_of_ports_pushes_out_no_other(void **state)
{
	struct counters counters = { 0 };
	struct parse parse = { .counters = &counters, .time_us = 1 };
	const struct listener first = { TO_CLIENT, 1 };
	expect_put(&parse, first, &(struct expectation){ 0 });
	for (unsigned port = 2; port <= UINT16_MAX; port++)
		expect_put(&parse, (struct listener){ TO_CLIENT, (uint16_t)port },
			   &(struct expectation){ 0 });
	assert_int_equal(parse.limit, LIMIT_ftp_expectations);
	assert_true(expect_has(&parse, first));
}

static void replies_are_paired_with_commands(void **state)
{
	const struct conversation talk = { "ftp", ON_TCP, 21,
					   TURNS(SERVER("220-Hi\r\n there\r\n220 \r\n"),
						 CLIENT("RETR a\r\nEPSV\r\nQUIT\r\n"),
						 SERVER("150 Wait\r\n425 No\r\n229 Ok (|||1025|)\r\n")) };

	assert_string_equal(recorded(&talk, "ftp.reply"), "Hi| there|Wait|No|Ok (|||1025|)");
	assert_string_equal(recorded(&talk, "ftp.dynamic_port"), "1025");
	assert_string_equal(recorded(&talk, "ftp.reply_received"), "1|1|1|0");
	assert_string_equal(logged(&talk, 0),
			    "{'ftp':{'completion_code':['220','220'],'reply':['Hi',' "
			    "there'],'reply_received':'yes','reply_truncated':false}}\n"
			    "file_before_port\n"
			    "{'ftp':{'command':'RETR','command_data':'a','command_truncated':false,'"
			    "completion_code':['150','425'],"
			    "'reply':['Wait','No'],'reply_received':'yes','reply_truncated':false}}\n"
			    "{'ftp':{'command':'EPSV','completion_code':['229'],'reply':['Ok "
			    "(|||1025|)'],'dynamic_port':1025,"
			    "'mode':'passive','reply_received':'yes','reply_truncated':false}}\n"
			    "{'ftp':{'command':'QUIT','reply_received':'no','reply_truncated':false}}\n");
}

static void a_port_on_another_host_is_a_bounce(void **state)
{
	const struct conversation talk = { "ftp", ON_TCP, 21,
					   TURNS(CLIENT(
						   "PORT 192,0,2,1,9,1\r\nPORT 192,0,2,9,9,2\r\nEPRT "
						   "|1|192.0.2.1|2307|\r\nEPRT |2|2001:db8::1|2308|\r\n")) };

	assert_string_equal(recorded(&talk, "ftpbounce"), "PORT 192,0,2,9,9,2|EPRT |2|2001:db8::1|2308|");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(commands),
		cmocka_unit_test(a_passive_port_is_expected_once),
		cmocka_unit_test(an_extended_passive_port),
		cmocka_unit_test(a_client_gives_away_only_its_own_ports),
		cmocka_unit_test(tls_starts_only_when_accepted),
		cmocka_unit_test(telnet_is_recognised),
		cmocka_unit_test(a_long_line_is_read_or_a_limit),
		cmocka_unit_test(a_flood_of_ports_pushes_out_no_other),
		cmocka_unit_test(replies_are_paired_with_commands),
		cmocka_unit_test(a_port_on_another_host_is_a_bounce),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
