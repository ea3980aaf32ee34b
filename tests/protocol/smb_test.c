#include "protocol/recorder.h"
#include "protocol/wire.h"

#define SERVICE "4b324fc8-1670-01d3-1278-5a47bf6ee188"
#define SERVICE_BYTES "c84f324b 7016 d301 1278 5a47bf6ee188"
#define OTHER "00000000-0000-0000-0000-000000000000"
#define FILE_ID "z8 07 z7 "

/* A little-endian packet. `start` is its type and flags, and `rest` begins at the signature's length. */
static struct span rpc(const char *start, const char *rest)
{
	const struct span packet = wire("0500 % 10000000 0000 %", wire(start), wire(rest));
	((uint8_t *)packet.data)[8] = (uint8_t)packet.len;
	return packet;
}

/* Context 0 is another interface, and context 1 the service in version 3. */
static struct span bind_packet(void)
{
	return rpc("0b 03", "z14 02 z3 0000 0100 z20 z20 0100 0100" SERVICE_BYTES "03000000 z20");
}

static struct span call_packet(void)
{
	return rpc("00 03", "z10 0100 0f00 'stub'");
}

static int calls(const struct conversation *talk, const char *interface)
{
	return recorded_matches(talk, "dcerpc.iface", DIALECT_SURICATA, interface);
}

#define RPC(...) (&(const struct conversation){ "dcerpc", ON_TCP, 135, TURNS(__VA_ARGS__) })
#define SMB(...) (&(const struct conversation){ "smb", ON_TCP, 445, TURNS(__VA_ARGS__) })

static void a_call_is_named_by_its_context(void **state)
{
	const struct conversation *talk = RPC(SENT("% %", bind_packet(), call_packet()));
	assert_int_equal(calls(talk, SERVICE), 1);
	assert_int_equal(calls(talk, OTHER), 0);
	assert_int_equal(calls(talk, SERVICE ", >2, any_frag"), 1);
	assert_int_equal(calls(talk, SERVICE ",<3"), 0);
	assert_int_equal(calls(talk, SERVICE ",!3"), 0);
	assert_int_equal(calls(talk, "4b324fc8"), -1);
	assert_int_equal(
		recorded_matches(talk, "dcerpc.iface", DIALECT_SNORT3, "uuid " SERVICE ", version <= 3"), 1);
	assert_int_equal(recorded_matches(talk, "dcerpc.opnum", DIALECT_SNORT3, "\"2, 14-16\""), 1);
	assert_int_equal(recorded_matches(talk, "dcerpc.opnum", DIALECT_SURICATA, "14"), 0);
	assert_int_equal(recorded_matches(talk, "dcerpc.opnum", DIALECT_SURICATA, "9-2"), -1);
}

static void a_refused_context_is_forgotten(void **state)
{
	const struct span refusal = rpc("0c 03", "z14 0100 00 00 02 z3 z24 0200 z22");
	const struct span consent = rpc("0c 03", "z14 0100 00 00 02 z3 0200 z22 z24");
	assert_int_equal(
		calls(RPC({ TO_SERVER, bind_packet() }, { TO_CLIENT, refusal }, { TO_SERVER, call_packet() }),
		      SERVICE),
		0);
	assert_int_equal(
		calls(RPC({ TO_SERVER, bind_packet() }, { TO_CLIENT, consent }, { TO_SERVER, call_packet() }),
		      SERVICE),
		1);
}

static void fragments_are_joined_without_their_signatures(void **state)
{
	const struct conversation *talk =
		RPC(SENT("% % %", rpc("00 81", "0100 z12 'an object uuid..' 'one'  '_' 0a05 01 z5 'S'"),
			 rpc("00 80", "z14 z16 'two'"), rpc("00 82", "z14 z16 'three'")));
	assert_string_equal(recorded(talk, "dce_stub_data"), "one|onetwothree");
	assert_non_null(strstr(recorded(talk, "dcerpc.stub_data"), "S|an object uuid..onetwothree"));
}

static void a_datagram_names_its_own_interface(void **state)
{
	const struct span datagram =
		wire("04 00 0000 10 z3 z16" SERVICE_BYTES "z20 03000000 z4 0900 z4 0400 z4 'stub' 'spare'");
	const struct conversation talk = { "dcerpc", ON_UDP, 135, TURNS({ TO_SERVER, datagram }) };
	assert_string_equal(probed(ON_UDP, 1026, TO_SERVER, datagram), "dcerpc");
	assert_int_equal(calls(&talk, SERVICE ",=3"), 1);
	assert_int_equal(recorded_matches(&talk, "dcerpc.opnum", DIALECT_SURICATA, "9"), 1);
	assert_string_equal(recorded(&talk, "dcerpc.stub_data"), "stub");
}

/* `flags` is 04 for a fragment, and 06 for the last. */
static struct turn fragment(const char *call, const char *flags, const char *number, const char *stub)
{
	return (struct turn){ TO_SERVER, wire("04 00 % 00 10 z3 z16" SERVICE_BYTES
					      "z20 03000000 % z3 0900 z4 0300 % z3 %",
					      wire(flags), wire(call), wire(number), wire(stub)) };
}

#define DATAGRAMS(...) (&(const struct conversation){ "dcerpc", ON_UDP, 135, TURNS(__VA_ARGS__) })

static void datagram_fragments_are_joined_by_number(void **state)
{
	const struct turn one = fragment("01", "04", "00", "'one'"),
			  two = fragment("01", "04", "01", "'two'");
	const struct turn end = fragment("01", "06", "02", "'end'"),
			  whole = fragment("02", "00", "00", "'all'");
	const struct conversation *talk = DATAGRAMS(end, one, one, whole, two, end);
	assert_string_equal(recorded(talk, "dce_stub_data"), "all|one|onetwoend");
	assert_false(recorded_outcome(talk)->uninspected);
	assert_string_equal(recorded(DATAGRAMS(two, one), "dce_stub_data"), "one|onetwo");
}

static void datagram_fragments_that_cannot_be_joined_are_counted(void **state)
{
	const struct turn one = fragment("01", "04", "00", "'one'"),
			  end = fragment("01", "06", "01", "'end'");
	const struct conversation *talks[] = {
		DATAGRAMS(one, end, fragment("01", "06", "01", "'new'")),
		DATAGRAMS(one, end, fragment("01", "06", "02", "'new'")),
		DATAGRAMS(one, fragment("02", "04", "00", "'new'")),
	};
	for (size_t i = 0; i < COUNT_OF(talks); i++) {
		assert_int_equal(recorded_outcome(talks[i])->counters.value[COUNTER_rpc_unjoined], 1);
		assert_true(recorded_outcome(talks[i])->uninspected);
		assert_non_null(strstr(recorded(talks[i], "dce_stub_data"), "new"));
	}
}

static struct span smb2(const char *command, bool response, struct span body)
{
	return wire("00 [3 fe 'SMB' 4000 z6 % 00 z2 % z3 z4 05 z7 z4 01000000 z24 %]", wire(command),
		    wire(response ? "01" : "00"), body);
}

static struct span smb2_write_at(uint8_t offset, struct span data)
{
	return smb2("09", false,
		    wire("3100 7000 % z3 % z7" FILE_ID "z16 %", (struct span){ &(uint8_t){ data.len }, 1 },
			 (struct span){ &offset, 1 }, data));
}

static struct span smb2_write(struct span data)
{
	return smb2_write_at(0, data);
}

#define ASK2(command, ...)                                                                                   \
	{                                                                                                    \
		TO_SERVER, smb2(command, false, wire(__VA_ARGS__))                                           \
	}
#define ANSWER2(command, ...)                                                                                \
	{                                                                                                    \
		TO_CLIENT, smb2(command, true, wire(__VA_ARGS__))                                            \
	}

static void smb2_files_have_a_name_data_and_size(void **state)
{
	const struct conversation *talk =
		SMB(ASK2("03", "0900 0000 4800 0600 \"\\C$\""), ANSWER2("03", "1000 01 z13"),
		    ASK2("05", "3900 z42 7800 0a00 z8 e900 \".exe\""), ANSWER2("05", "5900 z62" FILE_ID "z8"),
		    SENT("% 85000000 %", smb2_write(wire("05 'one'")), smb2_write_at(4, wire("'two'"))),
		    ASK2("08", "3100 z14" FILE_ID), ANSWER2("08", "1100 52 00 04000000 z8 ffff 'read' ff"),
		    ASK2("06", "1800 z6" FILE_ID));
	assert_string_equal(recorded(talk, "smb.share"), "\\C$");
	assert_string_equal(recorded(talk, "smb.named_pipe"), "");
	assert_string_equal(recorded(talk, "file.name"), "\\xc3\\xa9.exe|\\xc3\\xa9.exe");
	assert_string_equal(recorded(talk, "file.data"), "\\x05onetwo|read");
	assert_string_equal(recorded(talk, "filesize"), "7|4");
}

static void parts_out_of_order_are_seen_as_sent_and_in_their_place(void **state)
{
	const struct conversation *talk =
		SMB(SENT("% % % %", smb2_write(wire("'one'")), smb2_write_at(9, wire("'ten'")),
			 smb2_write_at(6, wire("'six'")), smb2_write_at(3, wire("'two'"))));
	assert_string_equal(recorded(talk, "file.data"), "tensix|onetwosixten");
	assert_string_equal(recorded(talk, "filesize"), "12");
	talk = SMB(SENT("% %", smb2_write(wire("'one'")), smb2_write_at(9, wire("'ten'"))));
	assert_string_equal(recorded(talk, "file.data"), "ten|oneten");
	assert_string_equal(recorded(talk, "filesize"), "12");
}

static void smb2_pipes_carry_calls_even_when_met_late(void **state)
{
	const struct conversation *talk =
		SMB(SENT("'the end of something else' z20 %", smb2_write(bind_packet())),
		    ASK2("0b", "3900 0000 17c01100" FILE_ID "78000000 1c000000 z24 %", call_packet()));
	assert_int_equal(calls(talk, SERVICE), 1);
	assert_string_equal(recorded(talk, "dcerpc.stub_data"), "stub");
	assert_string_equal(recorded(talk, "file.data"), "");
}

static void a_logon_gives_user_and_domain(void **state)
{
	const struct conversation *talk =
		SMB(ASK2("01", "1900 z10 5800 4c00 z8 a100 'NTLMSSP' 00 03000000 z16 "
			       "0400 0400 40000000 0600 0600 44000000 z16 01000000 \"HQ\" \"ann\""));
	assert_string_equal(recorded(talk, "smb.ntlmssp_user"), "ann");
	assert_string_equal(recorded(talk, "smb.ntlmssp_domain"), "HQ");
}

static struct span smb1(const char *command_and_flags, struct span blocks)
{
	return wire("00 [3 ff 'SMB' % z12 0100 z4 0900 %]", wire(command_and_flags), blocks);
}

static void smb1_chains_are_followed(void **state)
{
	const struct conversation *talk =
		SMB({ TO_SERVER,
		      smb1("73 z4 00 0080", wire("02 75 00 2700 0000"
						 "04 ff 00 0000 0000 0100 0b00 00 00 \"ipc$\" 0000")) },
		    { TO_CLIENT, smb1("75 z4 80 0080", wire("03 ff z5 0400 'IPC' 00")) },
		    { TO_SERVER,
		      smb1("2f z4 00 0080", wire("0c ff z3 0740 z14 7400 3b00 0000 %", bind_packet())) },
		    { TO_SERVER,
		      smb1("25 z4 00 0080", wire("10 z22 1c00 4300 0200 2600 0740 0000 %", call_packet())) });
	assert_string_equal(recorded(talk, "smb.named_pipe"), "ipc$");
	assert_string_equal(recorded(talk, "smb.share"), "");
	assert_int_equal(calls(talk, SERVICE), 1);
}

static void smb1_files_have_a_name_and_data(void **state)
{
	const struct conversation *talk =
		SMB({ TO_SERVER, smb1("a2 z7", wire("18 ff z47 0600 'a.txt' 00")) },
		    { TO_CLIENT, smb1("a2 z4 80 z2", wire("22 ff z4 0740 z61 0000")) },
		    { TO_SERVER, smb1("2e z7", wire("0a ff z3 0740 z14 0000")) },
		    { TO_CLIENT, smb1("2e z4 80 z2", wire("0c ff z9 0400 3b00 z10 0400 'text'")) });
	assert_string_equal(recorded(talk, "file.name"), "a.txt");
	assert_string_equal(recorded(talk, "file.data"), "text");
}

static void a_chain_that_loops_is_cut_off(void **state)
{
	assert_true(
		recorded_outcome(SMB({ TO_SERVER, smb1("74 z7", wire("02 74 00 2000 0000")) }))->uninspected);
}

static void both_are_recognised(void **state)
{
	assert_string_equal(probed(ON_TCP, 4445, TO_SERVER, smb2("00", false, wire("z36"))), "smb");
	assert_string_equal(probed(ON_TCP, 139, TO_SERVER, wire("81 000044 20 'CKFDEN'")), "smb");
	assert_string_equal(probed_midstream(445, TO_SERVER, wire("'tail' %", smb2("08", true, wire("z16")))),
			    "smb reversed");
	assert_string_equal(probed(ON_TCP, 49155, TO_SERVER, bind_packet()), "dcerpc");
	assert_int_equal(protocol_named("dcerpc") & protocol_named("netbios-ssn"), protocol_named("smb"));
}

enum { FRAME_LEN = 4, AT_FLAGS = 16, AT_NEXT = 20, AT_ID = 24, RELATED = 4 };

static void put_le32(struct span bytes, size_t at, size_t number)
{
	memcpy((uint8_t *)bytes.data + at, &(uint32_t){ (uint32_t)number }, sizeof(uint32_t));
}

static struct span numbered(struct span message, unsigned id)
{
	put_le32(message, FRAME_LEN + AT_ID, id);
	return message;
}

static struct span reframed(struct span message)
{
	put_le32(message, 0, __builtin_bswap32((uint32_t)message.len - FRAME_LEN));
	return message;
}

/* One message of two, the second's first command being related to the first. */
static struct span compound(struct span first, struct span second)
{
	put_le32(first, FRAME_LEN + AT_NEXT, first.len - FRAME_LEN);
	((uint8_t *)second.data)[FRAME_LEN + AT_FLAGS] |= RELATED;
	span_take(&second, FRAME_LEN);
	return reframed(joined(first, second));
}

static struct span create(unsigned id, const char *letter)
{
	return numbered(smb2("05", false, wire("3900 z42 7800 0200 z8 %", wire(letter))), id);
}

static struct span created(unsigned id, unsigned file)
{
	return numbered(smb2("05", true, wire("5900 z70 % z12", (struct span){ (uint8_t *)&file, 4 })), id);
}

static void related_commands_share_a_file(void **state)
{
	const struct span read = numbered(smb2("08", false, wire("3100 z14 z8 ffffffffffffffff z17")), 2);
	const struct span close = numbered(smb2("06", false, wire("1800 z14 ffffffffffffffff")), 3);
	const struct span data = numbered(smb2("08", true, wire("1100 50 00 04000000 z8 'text'")), 2);
	const struct conversation *talk =
		SMB({ TO_SERVER, compound(create(1, "\"a\""), compound(read, close)) },
		    { TO_CLIENT, compound(created(1, 7), data) });
	assert_string_equal(recorded(talk, "file.name"), "a");
	assert_string_equal(recorded(talk, "file.data"), "text");
}

static void a_long_command_hides_none_after_it(void **state)
{
	const struct span listing = joined(smb2("0e", true, wire("z8")), repeated(SPAN("x"), 200000));
	const struct conversation *talk = SMB(
		{ TO_CLIENT, compound(listing, smb2("08", true, wire("1100 50 00 04000000 z8 'text'"))) });
	assert_string_equal(recorded(talk, "file.data"), "text");
	assert_false(recorded_outcome(talk)->uninspected);
}

static void a_file_outlasts_many_others(void **state)
{
	struct span asked = create(1000, "\"b\""), answered = created(1000, 1000);
	for (unsigned id = 1001; id < 1100; id++) {
		asked = joined(asked, create(id, "\"b\""));
		answered = joined(answered, created(id, id));
	}
	const struct conversation *talk =
		SMB({ TO_SERVER, create(1, "\"a\"") }, { TO_SERVER, asked }, { TO_CLIENT, created(1, 7) },
		    { TO_SERVER, smb2_write(wire("'one'")) }, { TO_CLIENT, answered },
		    { TO_SERVER, smb2_write_at(3, wire("'two'")) });
	assert_string_equal(recorded(talk, "file.name"), "a");
	assert_string_equal(recorded(talk, "file.data"), "onetwo");
}

static void a_long_call_is_no_limit(void **state)
{
	const struct span middle = joined(rpc("00 00", "z14"), repeated(SPAN("x"), 60000));
	put_le32(middle, 8, middle.len);
	const struct conversation *talk =
		RPC({ TO_SERVER, rpc("00 01", "z14 'one'") }, { TO_SERVER, repeated(middle, 5) },
		    { TO_SERVER, rpc("00 02", "z14 'end'") });
	const char *last = strrchr(recorded(talk, "dce_stub_data"), '|');
	assert_memory_equal(last, "|onex", 5);
	assert_non_null(strstr(last, "xend"));
	assert_false(recorded_outcome(talk)->uninspected);
}

static void a_bind_and_a_call_are_logged_with_their_answers(void **state)
{
	const struct conversation *talk =
		RPC({ TO_SERVER, bind_packet() },
		    { TO_CLIENT, rpc("0c 03", "z14 0100 00 00 02 z3 0200 z22 z24") },
		    { TO_SERVER, call_packet() }, { TO_CLIENT, rpc("02 01", "z14 'a'") },
		    { TO_CLIENT, rpc("02 02", "z14 'b'") }, { TO_SERVER, call_packet() });
	const char *log = logged(talk, 0);

	assert_non_null(strstr(log, "'ack_result':2},{'uuid':'" SERVICE
				    "','version':'3.0','ack_result':0}],'response':'BINDACK'"));
	assert_non_null(strstr(
		log, "\n{'dcerpc':{'request':'REQUEST','req':{'opnum':15,'frag_cnt':1,'stub_data_size':4},"
		     "'interfaces':[{'uuid':'" SERVICE "','version':'3.0'}],'response':'RESPONSE',"
		     "'res':{'frag_cnt':2,'stub_data_size':18},'call_id':0,'rpc_version':'5.0'}}\n"));
	assert_non_null(strstr(log, "'response':'UNREPLIED'"));
}

/* An SMB 2 command in a frame of its own, in session 9 and tree 5. */
static struct turn logged_command(enum direction direction, const char *command, const char *id,
				  struct span body)
{
	return (struct turn){
		direction, wire("[4 fe 'SMB' 4000 z2 z4 % 00 z2 % z3 z4 % z7 z4 05 z3 09 z7 z16 %]",
				wire(command), wire(direction == TO_CLIENT ? "01" : "00"), wire(id), body)
	};
}

static void a_file_is_logged_once_for_all_its_writes(void **state)
{
	const struct span write = wire("3100 7000 02000000 z8" FILE_ID "z16 'hi'");
	const struct conversation *talk = SMB(
		logged_command(TO_SERVER, "03", "01", wire("0900 0000 4800 0600 \"a/b\"")),
		logged_command(TO_CLIENT, "03", "01", wire("1000 01 z13")),
		logged_command(TO_SERVER, "05", "02", wire("3900 z34 05000000 00100000 7800 0200 z8 \"f\"")),
		logged_command(TO_CLIENT, "05", "02", wire("5900 z46 03 z7 z8" FILE_ID "z8")),
		logged_command(TO_SERVER, "09", "03", write), logged_command(TO_SERVER, "09", "04", write),
		logged_command(TO_CLIENT, "09", "04", wire("1100 z14")),
		logged_command(TO_SERVER, "06", "05", wire("1800 z6" FILE_ID)));

	assert_string_equal(recorded(SMB(talk->turns[1]), "smb.version"), "2");
	assert_string_equal(
		logged(talk, 0),
		"{'smb':{'share_type':'FILE','id':1,'dialect':'unknown','command':'SMB2_COMMAND_TREE_CONNECT'"
		","
		"'status':'STATUS_SUCCESS','status_code':'0x0','session_id':9,'tree_id':5,'share':'a/b'}}\n"
		"{'smb':{'filename':'f','disposition':'FILE_OVERWRITE_IF','access':'delete on "
		"close','created':0,"
		"'accessed':0,'modified':0,'changed':0,'size':3,'fuid':'00000000-0000-0000-0007-000000000000'"
		","
		"'id':2,'dialect':'unknown','command':'SMB2_COMMAND_CREATE','status':'STATUS_SUCCESS',"
		"'status_code':'0x0','session_id':9,'tree_id':5}}\n"
		"file_overlap\n"
		"{'smb':{'filename':'f','share':'a/b','fuid':'00000000-0000-0000-0007-000000000000','id':3,"
		"'dialect':'unknown','command':'SMB2_COMMAND_WRITE','status':'STATUS_SUCCESS','status_code':'"
		"0x0',"
		"'session_id':9,'tree_id':5}}\n"
		"{'smb':{'id':4,'dialect':'unknown','command':'SMB2_COMMAND_CLOSE','session_id':9,'tree_id':"
		"5}}\n");
}

static void a_call_in_a_pipe_is_logged_as_the_command_that_carried_it(void **state)
{
	const struct span call = call_packet(), answer = rpc("02 03", "z14 'ok'");
	const char *log =
		logged(SMB(logged_command(TO_SERVER, "09", "01",
					  wire("3100 7000 1c000000 z8" FILE_ID "z16 %", call)),
			   logged_command(TO_SERVER, "08", "02", wire("3100 0000 00010000 z8" FILE_ID "z17")),
			   logged_command(TO_CLIENT, "08", "02", wire("1100 5000 1a000000 z8 %", answer))),
		       0);

	assert_string_equal(
		log, "{'smb':{'id':1,'dialect':'unknown','command':'SMB2_COMMAND_WRITE','session_id':9,'tree_"
		     "id':5,"
		     "'dcerpc':{'request':'REQUEST','opnum':15,'req':{'frag_cnt':1,'stub_data_size':4},"
		     "'response':'RESPONSE','res':{'frag_cnt':1,'stub_data_size':2},'call_id':0}}}\n");
}

static void an_old_negotiation_names_its_dialect(void **state)
{
	const struct conversation *talk =
		SMB(SENT("[4 ff 'SMB' 72 z27 00 0600 02 'A' 00 02 'B' 00]"),
		    ANSWERED("[4 ff 'SMB' 72 z4 80 z22 01 0100 0000]"), SENT("[4 ff 'SMB' 74 z27 00 0000]"),
		    ANSWERED("[4 ff 'SMB' 74 02005b00 80 z22 00 0000]"));

	assert_string_equal(
		logged(talk, 0),
		"{'smb':{'client_dialects':['A','B'],'id':1,'dialect':'B','command':'SMB1_COMMAND_NEGOTIATE_"
		"PROTOCOL',"
		"'status':'STATUS_SUCCESS','status_code':'0x0','session_id':0,'tree_id':0}}\n"
		"{'smb':{'id':2,'dialect':'B','command':'SMB1_COMMAND_LOGOFF_ANDX','status':'SRV_BADUID',"
		"'status_code':'0x005b','session_id':0,'tree_id':0}}\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_is_named_by_its_context),
		cmocka_unit_test(a_refused_context_is_forgotten),
		cmocka_unit_test(fragments_are_joined_without_their_signatures),
		cmocka_unit_test(a_datagram_names_its_own_interface),
		cmocka_unit_test(datagram_fragments_are_joined_by_number),
		cmocka_unit_test(datagram_fragments_that_cannot_be_joined_are_counted),
		cmocka_unit_test(smb2_files_have_a_name_data_and_size),
		cmocka_unit_test(smb2_pipes_carry_calls_even_when_met_late),
		cmocka_unit_test(parts_out_of_order_are_seen_as_sent_and_in_their_place),
		cmocka_unit_test(a_logon_gives_user_and_domain),
		cmocka_unit_test(smb1_chains_are_followed),
		cmocka_unit_test(smb1_files_have_a_name_and_data),
		cmocka_unit_test(a_chain_that_loops_is_cut_off),
		cmocka_unit_test(both_are_recognised),
		cmocka_unit_test(related_commands_share_a_file),
		cmocka_unit_test(a_long_command_hides_none_after_it),
		cmocka_unit_test(a_file_outlasts_many_others),
		cmocka_unit_test(a_long_call_is_no_limit),
		cmocka_unit_test(a_bind_and_a_call_are_logged_with_their_answers),
		cmocka_unit_test(a_file_is_logged_once_for_all_its_writes),
		cmocka_unit_test(a_call_in_a_pipe_is_logged_as_the_command_that_carried_it),
		cmocka_unit_test(an_old_negotiation_names_its_dialect),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
