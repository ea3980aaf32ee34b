#include "protocol/recorder.h"
#include "protocol/wire.h"

#define RANDOM "'TIME' 'abcdefghijklmnopqrstuvwxyz01'"
#define DATA "17 0303 [2 'ciphertext']"

static struct span client_hello(const char *name)
{
	return wire("01 [3 0303" RANDOM "[1] [2 0a0a 1301 002f] [1 00] [2 1a1a [2] 0000 [2 [2 00 [2 %]]]"
		    "000a [2 [2 2a2a 001d 0017]] 000b [2 [1 00]] 000d [2 [2 0804 0403]] 0010 [2 [2 [1 'h2']]]"
		    "002b [2 [1 3a3a 0304 0303]]]]",
		    wire(name));
}

static struct span server_hello(const char *extensions)
{
	return wire("02 [3 0303" RANDOM "[1] c02f 00 [2 ff01 [2 00] %]]", wire(extensions));
}

static struct span certificates(void)
{
	const struct span issuer =
		wire("{31 {30 {06 550406} {13 'FR'}}} {31 {30 {06 550403} {1e 0043 0041}}}");
	const struct span subject = wire("{31 {30 {06 55040a} {0c 'Shop'}} {30 {06 550461} {04 ab}}}"
					 "{31 {30 {06 2a864886f70d010901} {16 'a@b'}}}");
	return wire("0b [3 [3 [3 {30 {30 {a0 {02 02}} {02 009a01} {30} {30 %}"
		    "{30 {17 '991231235959Z'} {18 '20240229000000Z'}} {30 %}}}] [3 'second']]]",
		    issuer, subject);
}

static struct span record(struct span messages)
{
	return wire("16 0301 [2 %]", messages);
}

#define HELLO                                                                                                \
	{                                                                                                    \
		TO_SERVER, record(client_hello("'example.org'"))                                             \
	}
#define HELLO_BACK                                                                                           \
	{                                                                                                    \
		TO_CLIENT, record(server_hello(""))                                                          \
	}
#define TALK(...) (&(const struct conversation){ "tls", ON_TCP, 443, TURNS(__VA_ARGS__) })

static void a_client_hello_gives_its_name_and_fingerprints(void **state)
{
	const struct conversation *talk = TALK(HELLO);
	assert_string_equal(recorded(talk, "tls.sni"), "example.org");
	assert_string_equal(recorded(talk, "ja3.string"), "771,4865-47,0-10-11-13-16-43,29-23,0");
	assert_string_equal(recorded(talk, "ja3.hash"), "8520497e701d328ca849031134f31582");
	assert_string_equal(recorded(talk, "ja4.hash"), "t13d0206h2_84cdcbea686c_1c0340dc273e");
	assert_string_equal(recorded(talk, "tls.random_time"), "TIME");
	assert_string_equal(recorded(talk, "tls.random_bytes"), "abcdefghijklmnopqrstuvwxyz01");
}

static void a_hello_may_span_records(void **state)
{
	const struct span hello = client_hello("'example.org'");
	for (size_t cut = 1; cut < hello.len; cut += 7) {
		const struct conversation *talk =
			TALK(SENT("% %", record((struct span){ hello.data, cut }),
				  record((struct span){ hello.data + cut, hello.len - cut })));
		assert_string_equal(recorded(talk, "tls.sni"), "example.org");
	}
}

static void a_second_hello_is_read_too(void **state)
{
	const struct conversation *talk = TALK(HELLO, { TO_CLIENT, record(server_hello("002b [2 0304]")) },
					       SENT("14 0303 [2 01] %", record(client_hello("'other.org'"))));
	assert_string_equal(recorded(talk, "tls.sni"), "example.org|other.org");
}

static void certificates_read_as_in_suricata(void **state)
{
	const struct conversation *talk =
		TALK(HELLO, { TO_CLIENT, record(wire("% %", server_hello("0017 [2]"), certificates())) });
	assert_string_equal(recorded(talk, "ja3s.string"), "771,49199,65281-23");
	assert_string_equal(recorded(talk, "ja3s.hash"), "394441ab65754e2207b1e1b457b3641d");
	assert_string_equal(recorded(talk, "tls.cert_subject"), "O=Shop + OID(2.5.4.97)=AB, Email=a@b");
	assert_string_equal(recorded(talk, "tls.cert_issuer"), "C=FR, CN=CA");
	assert_string_equal(recorded(talk, "tls.cert_serial"), "00:9A:01");
	assert_string_equal(recorded(talk, "tls.cert_fingerprint"),
			    "92:8a:90:c5:a7:c1:8f:06:83:1d:ed:54:a6:98:fa:b6:17:1f:bc:c8");
	assert_string_equal(recorded(talk, "tls.cert_chain_len"), "2");
	assert_non_null(strstr(recorded(talk, "tls.certs"), "a@b|second"));
}

static void keywords_test_the_handshake(void **state)
{
	static const struct {
		const char *keyword, *argument;
		int matches;
	} cases[] = {
		{ "tls.version", "1.3", 1 },
		{ "tls.version", "0x0303", 1 },
		{ "tls.version", "1.0", 0 },
		{ "tls.version", "2", -1 },
		{ "ssl_version", "tls1.2, tls1.3", 2 },
		{ "ssl_version", "!tls1.2", 1 },
		{ "ssl_state", "client_hello", 1 },
		{ "ssl_state", "server_keyx|client_keyx", 2 },
		{ "ssl_state", "", -1 },
		{ "tls.subject", "\"O=Shop\"", 1 },
		{ "tls.issuerdn", "!\"CN=CA\"", 0 },
		{ "tls_cert_notbefore", "1999-12-31T23:59:59", 1 },
		{ "tls_cert_notbefore", ">2000", 0 },
		{ "tls_cert_notafter", "1709164800", 1 },
		{ "tls_cert_notafter", "2024-02<>2024-03", 1 },
		{ "tls_cert_notafter", "<2024-02-28", 0 },
		{ "tls_cert_notafter", "2024-13", -1 },
		{ "tls_cert_valid", NULL, 1 },
		{ "tls_cert_expired", NULL, 0 },
	};
	const struct conversation *talk = TALK(HELLO, HELLO_BACK, { TO_CLIENT, record(wire("0c [3 00]")) },
					       { TO_SERVER, record(wire("% 10 [3 00]", certificates())) });
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_int_equal(
			recorded_matches(talk, cases[i].keyword, DIALECT_SURICATA, cases[i].argument),
			cases[i].matches);
}

static void an_ssl2_hello_may_open_a_later_version(void **state)
{
	const struct conversation *talk =
		TALK(SENT("80 [1 01 0301 0003 0000 0010 00002f z16]"), HELLO_BACK, SENT(DATA));
	assert_int_equal(recorded_matches(talk, "ssl_version", DIALECT_SNORT3, "sslv2"), 1);
	assert_string_equal(recorded(talk, "ja3s.string"), "771,49199,65281");
	assert_true(recorded_outcome(talk)->is_encrypted);
}

static void only_data_after_both_hellos_is_opaque(void **state)
{
	assert_true(recorded_outcome(TALK(HELLO, HELLO_BACK, SENT(DATA DATA)))->is_encrypted);
	assert_false(recorded_outcome(TALK(HELLO, HELLO_BACK))->is_encrypted);
	assert_false(recorded_outcome(TALK(HELLO, SENT(DATA)))->is_encrypted);
	assert_false(recorded_outcome(TALK(SENT("16 0301 [2 01 [3 'GET /']]"), HELLO_BACK, SENT(DATA)))
			     ->is_encrypted);
}

static void a_bad_record_ends_the_trust_for_good(void **state)
{
	assert_false(recorded_outcome(TALK(HELLO, HELLO_BACK, SENT(DATA "'GET / HTTP/1.0'"), ANSWERED(DATA)))
			     ->is_encrypted);
	assert_false(
		recorded_outcome(TALK(HELLO, HELLO_BACK, SENT(DATA "80 [1 'plain text']")))->is_encrypted);
}

static void a_flow_met_after_the_clients_hello_is_opaque(void **state)
{
	const struct conversation talk = { "tls", ON_TCP, 443, TURNS(HELLO_BACK, ANSWERED(DATA)),
					   .midstream = true };
	assert_true(recorded_outcome(&talk)->is_encrypted);
}

static void it_is_recognised_by_a_handshake(void **state)
{
	assert_string_equal(probed(ON_TCP, 8000, TO_SERVER, record(client_hello("'a'"))), "tls");
	assert_string_equal(probed(ON_TCP, 8000, TO_SERVER, wire("16 03")), "more");
	assert_string_equal(probed(ON_TCP, 8000, TO_SERVER, wire("16 03ff 0030 01")), "tls");
	assert_string_equal(probed(ON_TCP, 8000, TO_SERVER, wire("15 0301 0002 015a")), "tls");
	assert_string_equal(probed(ON_TCP, 8000, TO_SERVER, wire("80 2e 01 0002")), "tls");
	assert_string_equal(probed_midstream(8000, TO_SERVER, record(server_hello(""))), "tls reversed");
	assert_string_equal(probed_midstream(443, TO_SERVER, wire(DATA)), "no");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_client_hello_gives_its_name_and_fingerprints),
		cmocka_unit_test(a_hello_may_span_records),
		cmocka_unit_test(a_second_hello_is_read_too),
		cmocka_unit_test(certificates_read_as_in_suricata),
		cmocka_unit_test(keywords_test_the_handshake),
		cmocka_unit_test(an_ssl2_hello_may_open_a_later_version),
		cmocka_unit_test(only_data_after_both_hellos_is_opaque),
		cmocka_unit_test(a_bad_record_ends_the_trust_for_good),
		cmocka_unit_test(a_flow_met_after_the_clients_hello_is_opaque),
		cmocka_unit_test(it_is_recognised_by_a_handshake),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
