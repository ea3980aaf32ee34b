#include "protocol/recorder.h"
#include "protocol/wire.h"

enum { PORT = 44818 };

static struct span le16(size_t number)
{
	return repeated((struct span){ (const uint8_t[]){ (uint8_t)number, (uint8_t)(number >> 8) }, 2 }, 1);
}

static struct span encapsulated(uint16_t command, struct span body)
{
	return wire("% % z4 z4 'context!' z4 %", le16(command), le16(body.len), body);
}

static struct span unconnected(struct span cip)
{
	return encapsulated(0x6f, wire("z6 0200 0000 0000 b200 % %", le16(cip.len), cip));
}

static void a_device_is_listed_with_its_request(void **state)
{
	const struct span identity =
		wire("0100 0c00 2500 0100 z16 0100 0c00 3a00 0403 3000 01020000 [1 'ENB'] 03");
	const struct conversation talk = { "enip", ON_UDP, PORT,
					   TURNS({ TO_SERVER, encapsulated(0x63, SPAN("")) },
						 { TO_CLIENT, encapsulated(0x63, identity) }) };

	assert_string_equal(probed(ON_UDP, PORT, TO_SERVER, talk.turns[0].bytes), "enip");
	assert_string_equal(probed(ON_UDP, 9, TO_SERVER, talk.turns[0].bytes), "no");
	assert_string_equal(recorded(&talk, "enip_command"), "99|99");
	assert_string_equal(recorded(&talk, "enip.product_name"), "ENB");
	assert_string_equal(recorded(&talk, "enip.revision"), "1027");
	assert_string_equal(recorded(&talk, "enip.serial"), "513");
	assert_string_equal(
		logged(&talk, 0),
		"{'enip':{'request':{'command':'list_identity'},'response':{'command':'list_identity',"
		"'status':'success','identity':{'protocol_version':1,'revision':'4.3',"
		"'vendor_id':'Rockwell Automation/Allen-Bradley','device_type':'Communications Adapter',"
		"'product_code':58,'status':48,'serial':513,'product_name':'ENB','state':3}}}}\n");
}

static void calls_are_found_inside_other_calls(void **state)
{
	const struct span multiple =
		wire("0a02 2002 2401 0200 0600 1000  1004 2100f600 2401 3006  0302 2001 2402 0200 0700 0900");
	const struct span routed = wire("5202 2006 2401 0a0e % % 0100 0100", le16(multiple.len), multiple);
	const struct conversation talk = {
		"enip", ON_TCP, PORT,
		TURNS({ TO_SERVER, unconnected(routed) },
		      { TO_CLIENT, unconnected(wire("8a00 1e00 0100 0400 9000 0e01 0501")) })
	};

	assert_string_equal(recorded(&talk, "enip.cip_class"), "6|2|246|1");
	assert_string_equal(recorded(&talk, "enip.cip_attribute"), "6|7|9");
	assert_string_equal(recorded(&talk, "enip.cip_status"), "30|14");
	assert_string_equal(recorded(&talk, "enip.cip_extendedstatus"), "261");
	assert_int_equal(recorded_matches(&talk, "cip_service", DIALECT_SURICATA, "16"), 2);
	assert_int_equal(recorded_matches(&talk, "cip_service", DIALECT_SURICATA, "16,246,6"), 1);
	assert_int_equal(recorded_matches(&talk, "cip_service", DIALECT_SURICATA, "16,246,!6"), 0);
	assert_int_equal(recorded_matches(&talk, "cip_service", DIALECT_SURICATA, "3,1,9"), 1);
	assert_int_equal(recorded_matches(&talk, "cip_service", DIALECT_SURICATA, "3,246"), 0);
	assert_int_equal(recorded_matches(&talk, "cip_service", DIALECT_SURICATA, "128"), -1);
	assert_non_null(strstr(logged(&talk, 0),
			       "'multiple':[{'service':'Set Attribute Single',"
			       "'status':'Attribute not settable','status_extended':'0501'}]"));
}

static void a_request_with_no_answer_is_logged_at_the_end(void **state)
{
	const struct conversation talk = { "enip", ON_TCP, PORT,
					   TURNS({ TO_SERVER, encapsulated(0x65, wire("0100 0000")) },
						 { TO_SERVER, unconnected(wire("0e09 2001")) }) };

	assert_string_equal(logged(&talk, 0), "invalid_pdu\n"
					      "{'enip':{'request':{'command':'register_session',"
					      "'register_session':{'protocol_version':1,'options':0}}}}\n"
					      "{'enip':{'request':{'command':'send_rr_data'}}}\n");
}

static void calls_nested_too_deep_meet_a_limit(void **state)
{
	for (unsigned depth = 4; depth <= 5; depth++) {
		const struct span cip = joined(repeated(wire("0a00 0100 0400"), depth), wire("0500"));
		const struct conversation talk = { "enip", ON_TCP, PORT,
						   TURNS({ TO_SERVER, unconnected(cip) }) };

		assert_int_equal(recorded_matches(&talk, "cip_service", DIALECT_SURICATA, "5"), depth == 4);
		assert_int_equal(recorded_outcome(&talk)->uninspected, depth == 5);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_device_is_listed_with_its_request),
		cmocka_unit_test(calls_are_found_inside_other_calls),
		cmocka_unit_test(a_request_with_no_answer_is_logged_at_the_end),
		cmocka_unit_test(calls_nested_too_deep_meet_a_limit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
