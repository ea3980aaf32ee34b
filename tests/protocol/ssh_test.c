#include "protocol/recorder.h"
#include "protocol/wire.h"

#define OFFER "[4 04 14 z16 [4 'kex'] [4 'key'] [4 'c1'] [4 'c2'] [4 'm1'] [4 'm2'] [4 'z1'] [4 'z2'] z17]"
#define NEWKEYS "[4 0a 15 z10]"
#define TALK(...) (&(const struct conversation){ "ssh", ON_TCP, 22, TURNS(__VA_ARGS__) })
#define GREETINGS                                                                                            \
	ANSWERED("'Welcome\r\nSSH-1.99-Server_1 note\n'" OFFER), SENT("'SSH-2.0-Client-7\r\n'" OFFER)

static void banners_give_version_and_software(void **state)
{
	const struct conversation *talk = TALK(GREETINGS);
	assert_string_equal(recorded(talk, "ssh.proto"), "1.99|2.0");
	assert_string_equal(recorded(talk, "ssh.software"), "Server_1|Client-7");
	assert_int_equal(recorded_matches(talk, "ssh.protoversion", DIALECT_SURICATA, "2_compat"), 2);
	assert_int_equal(recorded_matches(talk, "ssh.protoversion", DIALECT_SURICATA, "\"1.99\""), 1);
	assert_int_equal(recorded_matches(talk, "ssh.softwareversion", DIALECT_SURICATA, "\"Client\""), 1);
}

static void offers_give_each_sides_hassh(void **state)
{
	const struct conversation *talk = TALK(GREETINGS);
	assert_string_equal(recorded(talk, "ssh.hassh.string"), "kex;c1;m1;z1");
	assert_string_equal(recorded(talk, "ssh.hassh.server.string"), "kex;c2;m2;z2");
	assert_string_equal(recorded(talk, "ssh.hassh"), "b7ea5e4a02d023fc931bfc64be2280ab");
}

static void it_is_opaque_after_new_keys_both_ways(void **state)
{
	assert_true(
		recorded_outcome(TALK(GREETINGS, ANSWERED(NEWKEYS), SENT(NEWKEYS "'secret'")))->is_encrypted);
	assert_false(recorded_outcome(TALK(GREETINGS, SENT(NEWKEYS "'secret'")))->is_encrypted);
}

static void it_is_recognised_on_any_port(void **state)
{
	assert_string_equal(probed(ON_TCP, 2222, TO_CLIENT, SPAN("SSH-2.0")), "ssh");
}

static void overlong_software_is_a_limit_and_a_comment_none(void **state)
{
	const struct turn text = { TO_SERVER, repeated(SPAN("x"), 300) };
	assert_true(recorded_outcome(TALK(CLIENT("SSH-2.0-"), text))->uninspected);
	assert_false(recorded_outcome(TALK(CLIENT("SSH-2.0-a "), text))->uninspected);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(banners_give_version_and_software),
		cmocka_unit_test(offers_give_each_sides_hassh),
		cmocka_unit_test(it_is_opaque_after_new_keys_both_ways),
		cmocka_unit_test(it_is_recognised_on_any_port),
		cmocka_unit_test(overlong_software_is_a_limit_and_a_comment_none),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
