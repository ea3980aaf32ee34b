#include "protocol/recorder.h"
#include "protocol/wire.h"

static void modbus_gives_function_unit_and_data(void **state)
{
	const struct conversation talk = {
		"modbus", ON_TCP, 502, TURNS(SENT("0001 0000 [2 11 05 'coil'] 0002 0000 [2 ff 2b 'id']"))
	};
	assert_string_equal(probed(ON_TCP, 502, TO_SERVER, talk.turns[0].bytes), "modbus");
	assert_string_equal(recorded(&talk, "modbus_unit"), "17|255");
	assert_string_equal(recorded(&talk, "modbus_data"), "coil|id");
	assert_int_equal(recorded_matches(&talk, "modbus_func", DIALECT_SNORT3, "write_single_coil"), 1);
	assert_int_equal(recorded_matches(&talk, "modbus_func", DIALECT_SNORT3, "43"), 1);
	assert_int_equal(recorded_matches(&talk, "modbus_func", DIALECT_SNORT3, "256"), -1);
}

static void dnp3_fragments_are_joined_without_checksums(void **state)
{
	const struct conversation talk = {
		"dnp3", ON_TCP, 20000,
		TURNS(SENT("0564 17 c4 z4 ffff 40 'A' 0d 'bcdefghijklmn' ffff 'op' ffff"
			   "0564 08 c4 z4 ffff 81 'qr' ffff"))
	};
	assert_string_equal(probed(ON_TCP, 20000, TO_SERVER, talk.turns[0].bytes), "dnp3");
	assert_string_equal(recorded(&talk, "dnp3.data"), "A\\x0dbcdefghijklmnopqr");
	assert_int_equal(recorded_matches(&talk, "dnp3_func", DIALECT_SNORT3, "cold_restart"), 1);
	assert_int_equal(recorded_matches(&talk, "dnp3_ind", DIALECT_SNORT3, "65535"), 0);
}

static void dnp3_responses_have_indications(void **state)
{
	const struct conversation talk = { "dnp3", ON_UDP, 20000,
					   TURNS(ANSWERED("0564 0c 44 z4 ffff c0 c0 81 1020 0c01 ffff")) };
	assert_int_equal(recorded_matches(&talk, "dnp3_ind", DIALECT_SNORT3, "\"local_control need_time\""),
			 1);
	assert_int_equal(recorded_matches(&talk, "dnp3_ind", DIALECT_SURICATA, "config_corrupt"), 1);
	assert_int_equal(recorded_matches(&talk, "dnp3_ind", DIALECT_SURICATA, "device_restart"), 0);
	assert_int_equal(recorded_matches(&talk, "dnp3_obj", DIALECT_SURICATA, "12,1"), 1);
	assert_int_equal(recorded_matches(&talk, "dnp3_obj", DIALECT_SNORT3, "group 12, var 1"), 1);
	assert_int_equal(recorded_matches(&talk, "dnp3_obj", DIALECT_SNORT3, "group 12"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(modbus_gives_function_unit_and_data),
		cmocka_unit_test(dnp3_fragments_are_joined_without_checksums),
		cmocka_unit_test(dnp3_responses_have_indications),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
