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

static void dhcp_logs_leases_unless_it_is_extended(void **state)
{
	const struct conversation talk = {
		"dhcp", ON_UDP, 67,
		TURNS(SENT("01010600 00000007 z20 0a0b0c0d0e0f z202 63825363 350103 3702 0106 3301 00"),
		      ANSWERED("02010600 00000007 z8 0a000005 z8 0a0b0c0d0e0f z202 63825363 350105 0308 "
			       "0a000001 0a000002 ff"))
	};

	assert_string_equal(logged(&talk, 0), "truncated_options\nmalformed_options\n"
					      "{'dhcp':{'type':'reply','id':7,'client_mac':'0a:0b:0c:0d:0e:"
					      "0f','assigned_ip':'10.0.0.5','dhcp_type':'ack'}}\n");
	assert_non_null(
		strstr(logged(&talk, 1), "'client_ip':'0.0.0.0','params':['subnet_mask','dns_server']}}"));
	assert_non_null(strstr(logged(&talk, 1), "'routers':['10.0.0.1','10.0.0.2']"));
}

static void snmp_logs_traps_and_reports_oddities(void **state)
{
	const struct conversation talk = { "snmp", ON_UDP, 162,
					   TURNS(SENT("{30 020100 {04 'c'} {a4 {06 2b068100} {40 0a000001} "
						      "020102 020100 430100 {30 {30 {06 2b01} 0500}}}}"),
						 SENT("{30 020101 {04 'c'} {a3 020101 020100 020100 3000}}"),
						 SENT("3005")) };

	assert_string_equal(recorded(&talk, "snmp.trap_type"), "2");
	assert_string_equal(
		logged(&talk, 0),
		"{'snmp':{'version':1,'pdu_type':'trap_v1','trap_type':'linkdown','trap_oid':'1.3.6.128',"
		"'trap_address':'10.0.0.1','vars':['1.3.1'],'community':'c'}}\n"
		"version_mismatch\n{'snmp':{'version':2,'pdu_type':'set_request','community':'c'}}"
		"\nmalformed_data\n");
}

static void kerberos_logs_errors_and_weak_replies(void **state)
{
	const struct span name = wire("{30 {a1 {30 {1b 'cifs'} {1b 'dc'}}}}");
	const struct conversation talk = { "krb5", ON_TCP, 88,
					   TURNS(SENT("[4 {6c {30 {a4 {30 {a2 {1b 'R'}} {a3 %}}}}}]", name),
						 ANSWERED("[4 {7e {30 {a6 020107}}}] [4 {6d {30 {a3 {1b "
							  "'R'}} {a4 %} {a6 {30 {a0 020117}}}}}]",
							  name)) };

	assert_string_equal(
		logged(&talk, 0),
		"{'krb5':{'msg_type':'KRB_TGS_REQ','cname':'<empty>','realm':'R','sname':'cifs/dc',"
		"'encryption':'<none>','weak_encryption':false}}\n"
		"{'krb5':{'msg_type':'KRB_ERROR','failed_request':'KRB_TGS_REQ','error_code':'KDC_ERR_S_"
		"PRINCIPAL_UNKNOWN',"
		"'cname':'<empty>','realm':'<empty>','sname':'<empty>','encryption':'<none>','weak_"
		"encryption':false}}\n"
		"weak_encryption\n{'krb5':{'msg_type':'KRB_TGS_REP','cname':'cifs/"
		"dc','realm':'R','sname':'<empty>',"
		"'encryption':'rc4-hmac','weak_encryption':true}}\n");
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
		cmocka_unit_test(dhcp_logs_leases_unless_it_is_extended),
		cmocka_unit_test(snmp_logs_traps_and_reports_oddities),
		cmocka_unit_test(kerberos_logs_errors_and_weak_replies),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
