#include <unistd.h>

#include "rules/load.h"
#include "rules/rig.h"

#define V4(a, b, c, d) (ADDRESS_V4_BASE | (uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d))

static void assert_reported(const struct rig *rig, const char *text)
{
	if (!strstr(rig->reports, text))
		fail_msg("`%s` is not in: %s", text, rig->reports);
}

static void describes_a_rule(void **state)
{
	struct rig *rig = *state;
	rig_load(rig, SURICATA,
		 "rejectboth udp any any <> any 53 (msg:\"caf\xc3\xa9\\; \\\"x\\\"\"; "
		 "classtype:trojan-activity; gid:4; sid:7; rev:2; "
		 "metadata:cve 2020_1, tag a b; target:dest_ip; tag:session,5,packets; noalert; bypass;)");
	const struct rule *rule = rig->list->rules;
	assert_string_equal(rule->message, "caf\xc3\xa9; \"x\"");
	assert_int_equal(rule->action, ACTION_REJECT);
	assert_int_equal(rule->flags, RULE_EITHER_WAY | RULE_REJECT_SENDER | RULE_REJECT_RECEIVER |
					      RULE_NO_ALERT | RULE_BYPASS | RULE_ADDRESSES_ONLY);
	assert_true(rule->gid == 4 && rule->sid == 7 && rule->rev == 2 && rule->priority == 1 &&
		    rule->ip_proto == 17);
	assert_true(rule->target == 2 && rule->tag_packets == 5 && rule->metadata_count == 2);
	assert_string_equal(rule->metadata[1].value, "a b");
	assert_string_equal(rig_rule(rig, SURICATA, "classtype:our-own;")->category, "our-own");
	assert_int_equal(rig_rule(rig, SNORT3, "tag:session,seconds 9;")->tag_seconds, 9);
}

static void reads_files_as_people_save_them(void **state)
{
	struct rig *rig = *state;
	rig_load(rig, SNORT3,
		 "\xef\xbb\xbf# comment\r\n\r\n\talert\ttcp any any -> any any (\\\r\n\tsid:1;) # why\r\n"
		 "alert http\n(\n  msg:\"a;b)\";\n  # note\n  /* c */ sid:2;\n)\n#begin\nalert tcp "
		 "(sid:9;)\n#end\n"
		 "ALERT TCP ANY ANY -> any any (SID:3)");
	assert_string_equal(rig->reports, "");
	assert_int_equal(rig->list->count, 3);
	assert_string_equal(rig->list->rules[1].message, "a;b)");
	assert_int_equal(rig->list->rules[1].services, protocol_named("http"));
	assert_int_equal(rig->list->rules[2].line, 14);
}

static void says_why_a_rule_is_refused(void **state)
{
	static const char *const cases[][2] = {
		{ ANY_TCP "(frobnicate; sid:5;)", "a.rules:1: sid 5: unknown keyword `frobnicate`" },
		{ ANY_TCP "(cvs:invalid-entry; sid:5;)", "cvs: left out on purpose" },
		{ ANY_TCP "(lua:a.lua; sid:5;)", "lua: left out on purpose" },
		{ ANY_TCP "(msg:\u201cx\u201d; sid:5;)", "sid 5: it has curly quotes" },
		{ ANY_TCP "(msg:\"x; sid:5;", "sid 5: the rule does not end" },
		{ ANY_TCP "(content:\"abc\"; depth:2; sid:5;)", "less than the content's 3 bytes" },
		{ ANY_TCP "(content:\"|4|\"; sid:5;)", "only one digit" },
		{ ANY_TCP "(content:\"a\"; within:n; sid:5;)", "`n` is neither a number nor a variable" },
		{ ANY_TCP "(pcre:\"/(/\"; sid:5;)", "pcre: at byte 1" },
		{ ANY_TCP "(bufferlen:3; sid:5;)", "keyword of Snort 3" },
		{ ANY_TCP "(flow:to_client; http.uri; content:\"a\"; sid:5;)", "both directions" },
		{ ANY_TCP "(dns.query; content:\"a\"; tls.sni; content:\"a\"; sid:5;)", "no one protocol" },
		{ ANY_TCP "(msg:\"x\";)", "no sid" },
		{ ANY_TCP "(a\033b; sid:5;)", "`a?b`" },
		{ "alert tcp $NOWHERE any -> any any (sid:5;)", "$NOWHERE is not set" },
		{ "alert tcp any 70000 -> any any (sid:5;)", "`70000` is not a port" },
		{ "var A $B\nvar B $A\nalert tcp $A any -> any any (sid:5;)", "in a circle" },
		{ "ipvar HOME_NET any\nalert tcp !$DNS_SERVERS any -> any any (sid:5;)",
		  "!$DNS_SERVERS matches nothing, because $HOME_NET is `any`, set in a.rules:1" },
	};
	struct rig *rig = *state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char text[RIG_BYTES];
		snprintf(text, sizeof text, "%s\n" ANY_TCP "(sid:6;)", cases[i][0]);
		rig_load(rig, SURICATA, text);
		assert_reported(rig, cases[i][1]);
		assert_true(rig->list->refused == 1 && rig->list->count == 1);
	}
}

static void evaluates_lists(void **state)
{
	struct rig *rig = *state;
	rig_load(rig, SURICATA,
		 "ipvar NET [10.0.0.0/8, ![10.1.0.0/255.255.0.0,10.2.0.5-10.2.0.9], ::/0]\nportvar P "
		 "[1:3,80,1024:]\n"
		 "alert tcp $NET [$P,!2] -> !$NET !$P (sid:1;)\nalert tcp [$NET] [1,3,80,1024:65535] -> "
		 "[any] [:9,10:] (sid:2;)");
	const struct rule *rule = rig->list->rules;
	assert_true(address_set_has(rule->sources, V4(10, 2, 0, 4)) && address_set_has(rule->sources, 1));
	assert_false(address_set_has(rule->sources, V4(10, 2, 0, 5)) ||
		     address_set_has(rule->sources, V4(10, 1, 9, 9)));
	assert_true(address_set_has(rule->destinations, V4(11, 0, 0, 0)) &&
		    !address_set_has(rule->destinations, 1));
	for (unsigned port = 0; port <= UINT16_MAX; port++) {
		bool is_listed = (port >= 1 && port <= 3) || port == 80 || port >= 1024;
		assert_int_equal(port_set_has(rule->source_ports, port), is_listed && port != 2);
		assert_int_equal(port_set_has(rule->destination_ports, port), !is_listed);
	}
	assert_true(rule[1].sources == rule->sources && rule[1].source_ports == rule->source_ports);
	assert_true(!rule[1].destinations && !rule[1].destination_ports);
}

static void recognises_dialects(void **state)
{
	static const struct {
		const char *options;
		enum dialect dialect;
	} cases[] = {
		{ "content:\"a\"; http_uri;", SURICATA },
		{ "content:\"a\"; http_uri; metadata:policy balanced-ips drop, service http;", SNORT2 },
		{ "content:\"a\"; http_uri; http.host; content:\"b\"; metadata:ruleset community;",
		  SURICATA },
		{ "http_uri; content:\"a\";", SNORT3 },
		{ "content:\"a\",nocase; metadata:ruleset community;", SNORT3 },
		{ "content:\"a\"; service:http;", SNORT3 },
	};
	struct rig *rig = *state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_int_equal(
			rig_rule(rig, (enum dialect)RIG_DIALECT_RECOGNISED, cases[i].options)->dialect,
			cases[i].dialect);
}

static void settles_services_and_directions(void **state)
{
	struct rig *rig = *state;
	const struct rule *rule = rig_rule(rig, SNORT3, "http_uri; content:\"a\";");
	assert_true(rule->flags & RULE_SERVICE_OR_PORTS && rule->directions == ON_TO_SERVER);
	assert_int_equal(rig_rule(rig, SNORT3, "service:dns,unheard-of;")->services, protocol_named("dns"));
	assert_false(rig_rule(rig, SNORT3, "service:unheard-of;")->flags & RULE_SERVICE_OR_PORTS);
	rule = rig_rule(rig, SURICATA, "http.response_body; content:\"a\";");
	assert_true(rule->services == protocol_named("http") && rule->directions == ON_TO_CLIENT);
	assert_int_equal(rule->flags, RULE_FIELDS);
}

static void orders_writers_before_readers(void **state)
{
	struct rig *rig = *state;
	rig_load(rig, SURICATA,
		 ANY_TCP "(priority:1; sid:1;)\n" ANY_TCP "(flowbits:isset,c; sid:2;)\n" ANY_TCP
			 "(flowbits:isset,b; flowbits:set,c; sid:3;)\n" ANY_TCP
			 "(flowbits:isset,a; flowbits:set,b; sid:4;)\n" ANY_TCP
			 "(flowbits:set,a; sid:5;)\ndrop ip any any -> any any (sid:6;)\npass ip any any -> "
			 "any any (sid:7;)");
	for (unsigned i = 0; i < 7; i++)
		assert_int_equal(rig->list->rules[i].sid, 7 - i);
}

static void keeps_the_highest_revision(void **state)
{
	struct rig *rig = *state;
	rig_load(rig, SURICATA,
		 ANY_TCP "(sid:1; rev:1;)\n" ANY_TCP "(sid:1; rev:2;)\n" ANY_TCP "(sid:1; rev:2;)\n" ANY_TCP
			 "(requires:version >= 9 | >= 7 < 8; novelty; sid:2;)");
	assert_true(rig->list->count == 1 && rig->list->refused == 2 && rig->list->disabled == 1);
	assert_reported(rig, "a.rules:1: sid 1: duplicate sid; revision 2 at a.rules:2 is used");
}

static void a_later_revision_of_the_same_rule_is_no_fault(void **state)
{
	struct rig *rig = *state;
	rig_load(rig, SURICATA, ANY_TCP "(msg:\"a\"; sid:1;)\n" ANY_TCP "(msg:\"a\"; sid:1; rev:2;)\n");
	assert_true(rig->list->count == 1 && rig->list->refused == 0 && rig->list->rules[0].rev == 2);
}

static void reads_a_folder_with_a_policy(void **state)
{
	static const char *const files[][2] = {
		{ "a.rules",
		  "alert http (classtype:mine; sid:1;)\nalert http (sid:2;)\ninclude local.rules" },
		{ "local.rules", "alert http (sid:1000001;)" },
		{ "b.states", "block (gid:1; sid:1; enable;)" },
		{ "classification.config", "config classification: mine,Ours (really),4\r\n" },
	};
	struct rig *rig = *state;
	char folder[] = "/tmp/weir-rules-XXXXXX", paths[COUNT_OF(files)][64];
	assert_non_null(mkdtemp(folder));
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		snprintf(paths[i], sizeof paths[i], "%s/%s", folder, files[i][0]);
		FILE *file = fopen(paths[i], "we");
		fputs(files[i][1], file);
		fclose(file);
	}
	struct rule_loader *loader = rig_loader(rig);
	struct error error;
	assert_true(rule_loader_path(loader, folder, &error));
	for (size_t i = 0; i < COUNT_OF(files); i++)
		unlink(paths[i]);
	rmdir(folder);
	assert_false(rule_loader_path(loader, folder, &error));
	rig->list = rule_loader_finish(loader);
	assert_string_equal(rig->reports, "");
	assert_true(rig->list->count == 2 && rig->list->disabled == 1);
	assert_true(rig->list->rules[0].action == ACTION_DROP && rig->list->rules[0].priority == 4);
	assert_string_equal(rig->list->rules[0].category, "Ours (really)");
}

/* Whatever is done to a rule's text, it is loaded or reported, and a loaded one can run. */
static void survives_damaged_rules(void **state)
{
	static const char whole[] =
		"alert tcp [$HOME_NET,!10.0.0.0/9] 1:9 -> any any (msg:\"a\"; content:\"a|0d|\"; depth:5; "
		"byte_extract:1,0,v,relative; "
		"byte_math:bytes 1,offset 0,oper /,rvalue v,result r; byte_jump:1,r,align; "
		"pcre:\"/a[b](c|d){2}\\x41/R, flow:x\"; "
		"base64_decode:bytes 4; base64_data; isdataat:!v; flowbits:isnotset,a|b; flowint:n,+,1; "
		"xbits:set,x,track ip_pair; "
		"threshold:type both,track by_src,count 1,seconds 1; tag:host,1,seconds; "
		"stream_size:both,<,9; rpc:1,*,2; "
		"requires:version >= 7.0; ttl:1-9; http.uri; xor:\"0a\"; bsize:1<>9; sid:1;)";
	static const char damage[] = " ,;:\"\\|!()[]$-/0x";
	struct rig *rig = *state;
	uint64_t seed = 1;
	rig->payload.bytes = SPAN("a\r\1\1\1\1\1\1\1abcdA");
	for (int round = 0; round < 3000; round++) {
		char text[sizeof whole];
		memcpy(text, whole, sizeof whole);
		size_t at = random_below(&seed, sizeof whole - 16);
		size_t cut = round % 2 ? random_below(&seed, 15) : 0;
		memmove(text + at, whole + at + cut, sizeof whole - at - cut);
		text[at] = damage[random_below(&seed, sizeof damage - 1)];
		rig_load(rig, SURICATA, text);
		assert_int_equal(rig->list->count + rig->list->refused + rig->list->disabled, 1);
		if (rig->list->count)
			assert_int_not_equal(match_rule(rig->list->rules, &rig->match), OUTCOME_LIMIT);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(describes_a_rule),
		RIG_TEST(reads_files_as_people_save_them),
		RIG_TEST(says_why_a_rule_is_refused),
		RIG_TEST(evaluates_lists),
		RIG_TEST(recognises_dialects),
		RIG_TEST(settles_services_and_directions),
		RIG_TEST(orders_writers_before_readers),
		RIG_TEST(keeps_the_highest_revision),
		RIG_TEST(a_later_revision_of_the_same_rule_is_no_fault),
		RIG_TEST(reads_a_folder_with_a_policy),
		RIG_TEST(survives_damaged_rules),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
