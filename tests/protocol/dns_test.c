#include "protocol/recorder.h"
#include "protocol/wire.h"
#include "protocol/worker.h"

static struct span query(const char *flags_and_count, const char *questions)
{
	return wire("1234 % z6 %", wire(flags_and_count), wire(questions));
}

#define EXAMPLE "[1 'www'] [1 'Example'] [1 'org'] 00 0001 0001"

static void each_question_is_a_name(void **state)
{
	const struct conversation talk = {
		"dns", ON_UDP, 53,
		TURNS({ TO_SERVER, query("0100 0002", EXAMPLE "[1 'mail'] c010 000f 0001") })
	};
	assert_string_equal(recorded(&talk, "dns.query"), "www.Example.org|mail.Example.org");
}

static void messages_over_tcp_may_be_cut_anywhere(void **state)
{
	const struct conversation talk = { "dns", ON_TCP, 53,
					   TURNS(SENT("[2 %] [2 %]", query("0100 0001", EXAMPLE),
						      query("2000 0001", "[1 'b'] 00 0006 0001")),
						 ANSWERED("[2 %]", query("8183 0001", EXAMPLE))) };
	assert_string_equal(recorded(&talk, "dns.query"), "www.Example.org|b");
	assert_string_equal(recorded(&talk, "dns.opcode"), "0|4|0");
	assert_string_equal(recorded(&talk, "dns.rcode"), "0|0|3");
}

static void a_gap_inside_a_message_loses_only_that_one(void **state)
{
	const struct conversation talk = { "dns", ON_TCP, 53,
					   TURNS(SENT("0020 z10"),
						 { TO_SERVER, wire("z2 [2 %]", query("0100 0001", EXAMPLE)),
						   .gap = 20 }) };
	assert_string_equal(recorded(&talk, "dns.query"), "www.Example.org");
}

static void loops_and_cut_names_give_nothing(void **state)
{
	const struct conversation talk = { "dns", ON_UDP, 53,
					   TURNS({ TO_SERVER, query("0100 0001", "c00c 0001 0001") },
						 { TO_SERVER, query("0100 0001", "05 'ab'") },
						 { TO_SERVER, query("0100 0001", "ffff") }, SENT("1234")) };
	assert_string_equal(recorded(&talk, "dns.query"), "");
	assert_int_equal(recorded_outcome(&talk)->counters.value[COUNTER_protocol_malformed], 1);
}

static void every_section_gives_its_names_and_types(void **state)
{
	const struct conversation talk = { "dns", ON_UDP, 53,
					   TURNS({ TO_CLIENT,
						   wire("1234 8180 0001 0002 0001 0001" EXAMPLE
							"c00c 0005 0001 z4 [2 [1 'cdn'] c010]"
							"[1 'm'] 00 000f 0001 z4 [2 000a [1 'mx'] 00]"
							"c010 0002 0001 z4 [2 [1 'ns'] c010]"
							"[1 'extra'] 00 0001 0001 z4 [2 01020304]") }) };
	assert_string_equal(recorded(&talk, "dns.queries.rrname"), "www.Example.org");
	assert_string_equal(recorded(&talk, "dns.answers.rrname"), "www.Example.org|m");
	assert_string_equal(recorded(&talk, "dns.authorities.rrname"), "Example.org");
	assert_string_equal(recorded(&talk, "dns.additionals.rrname"), "extra");
	assert_string_equal(
		recorded(&talk, "dns.response.rrname"),
		"www.Example.org|www.Example.org|cdn.Example.org|m|mx|Example.org|ns.Example.org|extra");
	assert_string_equal(recorded(&talk, "dns.rrtype"), "5|15");
}

static void oddities_are_events(void **state)
{
	static const char *const cases[][2] = {
		{ "dns.z_flag_set", "1234 0140 0001 z6" EXAMPLE },
		{ "dns.invalid_opcode", "1234 4800 0001 z6" EXAMPLE },
		{ "dns.not_request", "1234 8100 0001 z6" EXAMPLE },
		{ "dns.infinite_loop", "1234 0100 0001 z6 c00c 0001 0001" },
		{ "dns.too_many_labels", "1234 0100 0001 z6 [1 'a'] c00c 0001 0001" },
		{ "dns.malformed_data", "1234 0100 0002 z6" EXAMPLE },
		{ "dns.malformed_data", "1234" },
		{ "dns.invalid_authorities", "1234 0100 0001 0000 0001 0000" EXAMPLE },
		{ "dns.invalid_additionals", "1234 0100 0001 0000 0000 0001" EXAMPLE },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const struct conversation odd = { "dns", ON_UDP, 53,
						  TURNS({ TO_SERVER, wire(cases[i][1]) }) };
		const struct conversation sound = { "dns", ON_UDP, 53,
						    TURNS({ TO_SERVER, query("0100 0001", EXAMPLE) }) };
		assert_int_equal(recorded_matches(&odd, "app-layer-event", DIALECT_SURICATA, cases[i][0]), 1);
		assert_int_equal(recorded_matches(&sound, "app-layer-event", DIALECT_SURICATA, cases[i][0]),
				 0);
	}
}

static void too_many_questions_are_reported(void **state)
{
	const struct conversation talk = { "dns", ON_UDP, 53,
					   TURNS({ TO_SERVER, query("0100 0021", "z165") }) };
	assert_true(recorded_outcome(&talk)->uninspected);
}

static void it_is_recognised_on_its_port(void **state)
{
	assert_string_equal(probed(ON_UDP, 53, TO_SERVER, query("0100 0001", EXAMPLE)), "dns");
	assert_string_equal(probed(ON_UDP, 53, TO_SERVER, query("8180 0001", EXAMPLE)), "dns reversed");
	assert_string_equal(probed(ON_UDP, 53, TO_SERVER, query("0100 0fff", EXAMPLE)), "no");
	assert_string_equal(probed(ON_UDP, 5300, TO_SERVER, query("0100 0001", EXAMPLE)), "no");
	assert_string_equal(probed(ON_TCP, 53, TO_SERVER, wire("[2 %]", query("0100 0001", EXAMPLE))), "dns");
}

static void a_setting_recognises_it_on_any_port(void **state)
{
	static struct protocol_worker worker;
	struct settings settings = settings_default;
	const struct parse parse = { .settings = &settings, .worker = &worker, .port = { 40000, 5300 } };
	uint8_t service = 0;

	settings.dns_any_port = true;
	assert_int_equal(protocol_probe(&parse, query("0000 0001", EXAMPLE), &service), PROBE_NO);
	assert_int_equal(protocol_probe(&parse, query("0100 0001", EXAMPLE), &service), PROBE_YES);
	assert_int_equal(BIT(service), protocol_named("dns"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_question_is_a_name),
		cmocka_unit_test(messages_over_tcp_may_be_cut_anywhere),
		cmocka_unit_test(a_gap_inside_a_message_loses_only_that_one),
		cmocka_unit_test(loops_and_cut_names_give_nothing),
		cmocka_unit_test(every_section_gives_its_names_and_types),
		cmocka_unit_test(oddities_are_events),
		cmocka_unit_test(too_many_questions_are_reported),
		cmocka_unit_test(it_is_recognised_on_its_port),
		cmocka_unit_test(a_setting_recognises_it_on_any_port),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
