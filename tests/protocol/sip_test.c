#include "protocol/recorder.h"
#include "protocol/wire.h"

#define INVITE "INVITE sip:bob@example.org SIP/2.0\r\nl : 3\r\n\r\nv=0"
#define RINGING "SIP/2.0 180 Ringing now\r\nContent-Length: 0\r\n\r\n"

static void assert_call(const struct conversation *talk)
{
	assert_string_equal(recorded(talk, "sip.method"), "INVITE");
	assert_string_equal(recorded(talk, "sip.uri"), "sip:bob@example.org");
	assert_string_equal(recorded(talk, "sip.protocol"), "SIP/2.0|SIP/2.0");
	assert_string_equal(recorded(talk, "sip.request_line"), "INVITE sip:bob@example.org SIP/2.0");
	assert_string_equal(recorded(talk, "sip.response_line"), "SIP/2.0 180 Ringing now");
	assert_string_equal(recorded(talk, "sip.stat_code"), "180");
	assert_string_equal(recorded(talk, "sip.stat_msg"), "Ringing now");
	assert_string_equal(recorded(talk, "sip_body"), "v=0");
}

static void a_datagram_is_a_message(void **state)
{
	assert_call(&(const struct conversation){
		"sip", ON_UDP, 5060, TURNS(CLIENT(INVITE "spare"), CLIENT("\r\n\r\n"), SERVER(RINGING)) });
}

static void a_stream_is_cut_by_content_length(void **state)
{
	assert_call(&(const struct conversation){ "sip", ON_TCP, 5060,
						  TURNS(CLIENT("\r\n" INVITE "\r\n\r\n"), SERVER(RINGING)) });
}

static void snorts_header_has_the_first_and_the_blank_line(void **state)
{
	const struct conversation talk = { "sip", ON_UDP, 5060,
					   TURNS(CLIENT("BYE a SIP/2.0\nTo: b\n\nbody")) };
	assert_string_equal(recorded(&talk, "sip_header"), "BYE a SIP/2.0\\x0aTo: b\\x0a\\x0a");
}

static void snorts_keywords_see_both_directions(void **state)
{
	const struct conversation talk = { "sip", ON_TCP, 5060,
					   TURNS(CLIENT(INVITE RINGING), SERVER(INVITE)) };
	assert_int_equal(recorded_matches(&talk, "sip_method", DIALECT_SNORT3, "bye, invite"), 2);
	assert_int_equal(recorded_matches(&talk, "sip_method", DIALECT_SNORT3, "!invite"), 0);
	assert_int_equal(recorded_matches(&talk, "sip_stat_code", DIALECT_SNORT3, "1"), 1);
	assert_int_equal(recorded_matches(&talk, "sip_stat_code", DIALECT_SNORT3, "4,180"), 1);
	assert_int_equal(recorded_matches(&talk, "sip_stat_code", DIALECT_SNORT3, "181"), 0);
	assert_int_equal(recorded_matches(&talk, "sip_stat_code", DIALECT_SNORT3, "18"), -1);
}

static void an_overlong_body_is_reported_and_passed_over(void **state)
{
	const struct conversation talk = { "sip", ON_TCP, 5060,
					   TURNS(CLIENT("INFO a SIP/2.0\nl:270000\n\n"),
						 { TO_SERVER, repeated(SPAN("x"), 270000) },
						 CLIENT(INVITE)) };
	assert_string_equal(recorded(&talk, "sip.method"), "INFO|INVITE");
	assert_true(recorded_outcome(&talk)->uninspected);
}

static void it_is_recognised_on_any_port(void **state)
{
	assert_string_equal(probed(ON_UDP, 9, TO_SERVER, SPAN(INVITE)), "sip");
	assert_string_equal(probed(ON_UDP, 9, TO_SERVER, SPAN(RINGING)), "sip reversed");
	assert_string_equal(probed(ON_TCP, 9, TO_SERVER, SPAN("OPTIONS tel:1 SIP/2.0\r\n")), "sip");
	assert_string_equal(probed(ON_TCP, 9, TO_SERVER, SPAN("OPTIONS * HTTP/1.1\r\n")), "http");
}

static void headers_and_the_session_description_are_fields(void **state)
{
	const struct conversation talk = {
		"sip", ON_UDP, 5060,
		TURNS(CLIENT("INVITE sip:b SIP/2.0\r\nVia: one\r\nv : two\r\nf: a;\r\n tag=1\r\n\r\n"
			     "v=0\r\ns=Call\r\nc=IN IP4 a\r\nt=0 0\r\nr=7\r\na=x\r\nm=audio 1\r\nc=IN IP4 "
			     "b\r\na=y\r\nm=video 2\r\n"))
	};

	assert_string_equal(recorded(&talk, "sip.via"), "one|two");
	assert_string_equal(recorded(&talk, "sip.from"), "a;\\x0d\\x0a tag=1");
	assert_string_equal(recorded(&talk, "sdp.attribute"), "x");
	assert_string_equal(recorded(&talk, "sdp.media.media"), "audio 1|video 2");
	assert_string_equal(recorded(&talk, "sdp.media.connection_data"), "IN IP4 b");
	assert_string_equal(logged(&talk, 0),
			    "{'sip':{'method':'INVITE','uri':'sip:b','version':'SIP/"
			    "2.0','request_line':'INVITE sip:b SIP/2.0',"
			    "'sdp':{'session_name':'Call','connection_data':'IN IP4 a','attributes':['x'],"
			    "'time_descriptions':[{'time':'0 "
			    "0','repeat_time':'7'}],'media_descriptions':[{'media':'audio 1',"
			    "'connection_data':'IN IP4 b','attributes':['y']},{'media':'video 2'}]}}}\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_datagram_is_a_message),
		cmocka_unit_test(a_stream_is_cut_by_content_length),
		cmocka_unit_test(snorts_header_has_the_first_and_the_blank_line),
		cmocka_unit_test(snorts_keywords_see_both_directions),
		cmocka_unit_test(an_overlong_body_is_reported_and_passed_over),
		cmocka_unit_test(it_is_recognised_on_any_port),
		cmocka_unit_test(headers_and_the_session_description_are_fields),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
