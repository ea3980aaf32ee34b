#include "protocol/recorder.h"
#include "protocol/wire.h"

static void snmp_gives_version_community_and_user(void **state)
{
	const struct conversation talk = {
		"snmp", ON_UDP, 161,
		TURNS(SENT("{30 020101 {04 'public'} {a3}}"),
		      SENT("{30 020103 {30} {04 {30 {04} 020100 020100 {04 'ann'}}} {30 {04} {04} {a0}}}"))
	};
	assert_string_equal(probed(ON_UDP, 161, TO_SERVER, talk.turns[0].bytes), "snmp");
	assert_string_equal(recorded(&talk, "snmp.version"), "2|3");
	assert_string_equal(recorded(&talk, "snmp.community"), "public");
	assert_string_equal(recorded(&talk, "snmp.pdu_type"), "3|0");
	assert_string_equal(recorded(&talk, "snmp.usm"), "ann");
}

static void kerberos_gives_names_errors_and_encryption(void **state)
{
	const struct conversation talk = { "krb5", ON_TCP, 88,
					   TURNS(ANSWERED("[4 {7e {30 {a0 020105} {a6 020119}}}]"
							  "[4 {6b {30 {a4 {30 {a1 {30 {1b 'ann'}}}}}"
							  "{a5 {61 {30 {a2 {30 {a1 {30 {1b 'krbtgt'} {1b "
							  "'HQ'}}}}} {a3 {30 {a0 020117}}}}}}}}]")) };
	assert_string_equal(probed(ON_TCP, 88, TO_CLIENT, talk.turns[0].bytes), "krb5");
	assert_string_equal(recorded(&talk, "krb5_msg_type"), "30|11");
	assert_string_equal(recorded(&talk, "krb5_err_code"), "25");
	assert_string_equal(recorded(&talk, "krb5.cname"), "ann");
	assert_string_equal(recorded(&talk, "krb5.sname"), "krbtgt|HQ");
	assert_int_equal(recorded_matches(&talk, "krb5.ticket_encryption", DIALECT_SURICATA, "weak"), 1);
	assert_int_equal(recorded_matches(&talk, "krb5.ticket_encryption", DIALECT_SURICATA, "!rc4-hmac"), 0);
}

static void dhcp_gives_lease_times(void **state)
{
	const struct conversation talk = {
		"dhcp", ON_UDP, 67,
		TURNS(ANSWERED("02 z235 63825363 00 33 [1 00000e10] 3a [1 00000708] ff 3b [1 z4]"))
	};
	assert_string_equal(probed(ON_UDP, 67, TO_CLIENT, talk.turns[0].bytes), "dhcp");
	assert_string_equal(recorded(&talk, "dhcp.leasetime"), "3600");
	assert_string_equal(recorded(&talk, "dhcp.renewal_time"), "1800");
	assert_string_equal(recorded(&talk, "dhcp.rebinding_time"), "");
}

static void rdp_hands_over_to_tls(void **state)
{
	const struct conversation talk = { "rdp", ON_TCP, 3389,
					   TURNS(SENT("0300 000b 06 e0 16 z4"),
						 ANSWERED("0300 000b 06 d0 z5"),
						 SENT("16 0301 [2 01 [3 0303 z32 [1] [2 002f] [1 00]]]")) };
	assert_string_equal(probed(ON_TCP, 3389, TO_SERVER, talk.turns[0].bytes), "rdp");
	assert_string_equal(recorded(&talk, "ja3.string"), "771,47,,,");
}

static void others_are_only_named(void **state)
{
	assert_string_equal(probed(ON_UDP, 123, TO_SERVER, wire("23 z47")), "ntp");
	assert_string_equal(probed(ON_UDP, 124, TO_SERVER, wire("23 z47")), "no");
	assert_string_equal(probed(ON_UDP, 69, TO_SERVER, wire("0001 'boot' 00 'octet' 00")), "tftp");
	assert_string_equal(probed(ON_UDP, 500, TO_SERVER, wire("z17 20 z10")), "ike");
	assert_string_equal(probed(ON_TCP, 5901, TO_CLIENT, SPAN("RFB 003.008\n")), "rfb");
	assert_string_equal(probed(ON_UDP, 6881, TO_SERVER, SPAN("d1:ad2:id20:")), "bittorrent-dht");
	assert_string_equal(probed(ON_UDP, 2049, TO_SERVER, wire("z8 00000002 000186a3")), "nfs");
	assert_string_equal(probed(ON_TCP, 1883, TO_SERVER, wire("10 [1 [2 'MQTT'] 04 z5]")), "mqtt");
}

static void fields_of_one_name_share_a_number(void **state)
{
	unsigned id = 0;
	while (strcmp(field_row(id)->name, "ja3.hash") != 0)
		id++;
	assert_int_equal(field_services(id), protocol_named("ssl") | protocol_named("QUIC"));
	assert_int_equal(field_directions(id), ON_TO_SERVER);
	assert_int_equal(field_index(id, (unsigned)__builtin_ctzll(protocol_named("dns"))), -1);
	assert_int_equal(protocol_named("tl"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(snmp_gives_version_community_and_user),
		cmocka_unit_test(kerberos_gives_names_errors_and_encryption),
		cmocka_unit_test(dhcp_gives_lease_times),
		cmocka_unit_test(rdp_hands_over_to_tls),
		cmocka_unit_test(others_are_only_named),
		cmocka_unit_test(fields_of_one_name_share_a_number),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
