/* Where dialects differ here, the values are those that Suricata 7 and Snort 3 give. */
#include "keywords/program.h"
#include "rules/rig.h"

static void contents(void **state)
{
	struct rig *rig = *state;
	rig->payload.bytes = SPAN("ab;1 ab;2 END");
	EXPECT(rig, { SURICATA, "content:\"ab\\;\"; content:\"2\"; within:1;", YES },
	       { SURICATA, "content:\"ab\"; depth:2; content:\"2\"; within:2;", NO },
	       { SURICATA, "content:\"ab\"; content:!\"1\"; within:2;", YES },
	       { SURICATA, "content:\"|61 62|\"; offset:1; depth:5;", NO },
	       { SURICATA, "content:\"end\"; nocase; endswith; content:\"ab\"; startswith;", YES },
	       { SURICATA, "content:\"END\"; content:\"1\"; distance:-10; within:1;", YES },
	       { SURICATA, "content:\"end\"; fast_pattern:only;", NO },
	       { SNORT2, "content:\"end\"; fast_pattern:only;", YES },
	       { SNORT3, "content:\"end\",nocase,offset 10,depth 3,fast_pattern,fast_pattern_offset 1;",
		 YES },
	       { SNORT3, "content:\"END\"; raw_data; content:\"ab\",within 2;", YES },
	       { SURICATA, "content:\"EN\"; isdataat:1,relative;", YES },
	       { SNORT3, "content:\"EN\"; isdataat:1,relative;", NO },
	       { SURICATA, "isdataat:12; isdataat:!13; bsize:12<>14;", YES },
	       { SNORT3, "bufferlen:13<>15;", NO },
	       { SNORT3, "bufferlen:13<=>15; content:\"2\"; bufferlen:4,relative;", YES },
	       { SURICATA, "pcre:\"/b.\\d/\"; pcre:\"/^ end$/Ri\";", YES },
	       { SURICATA, "pcre:!\"/\\d e/i\";", NO },
	       { SURICATA, "pcre:\"/(a)(b)/, flow:x, pkt:y\";", YES },
	       { SNORT3, "regex:\"/2 end/\",nocase;", YES });
}

static void numbers(void **state)
{
	struct rig *rig = *state;
	rig->payload.bytes = SPAN("\1\2"
				  "010 \3xyzEND\x30\x81\6\2\1\5\4\1!");
	EXPECT(rig,
	       { SURICATA,
		 "byte_test:2,=,0x0102,0; byte_test:2,=,0x0201,0,little; byte_test:2,=,0x0201,0,dce;", YES },
	       { SNORT3, "byte_test:1,!&,1,1; byte_test:2,=,1,0,bitmask 0xff00; byte_test:1,^,3,0;", YES },
	       { SURICATA, "byte_test:3,=,8,2,string;", YES }, { SNORT3, "byte_test:3,=,10,2,string;", YES },
	       { SURICATA, "byte_test:0,=,16,2,string,hex;", YES }, { SURICATA, "byte_test:2,!,0,21;", NO },
	       { SNORT3, "byte_jump:1,6; content:\"END\",within 3;", YES },
	       { SNORT3, "byte_jump:1,6,align,post_offset -1; content:\"END\",within 3;", YES },
	       { SNORT3, "byte_jump:1,1,from_beginning,multiplier 5; content:\"END\",within 3;", YES },
	       { SNORT3, "byte_jump:0,0,from_end,post_offset -1; content:\"!\",within 1;", YES },
	       { SURICATA, "byte_jump:0,0,post_offset -9;", YES },
	       { SNORT3, "byte_jump:0,0,post_offset -9;", NO },
	       { SNORT3, "byte_extract:1,6,n; content:\"END\",distance n,within n;", YES },
	       { SNORT3,
		 "byte_math:bytes 1,offset 1,oper *,rvalue 5,result n; content:\"END\",offset n,depth 3;",
		 YES },
	       { SNORT3, "byte_math:bytes 1,offset 0,oper -,rvalue 2,result n;", NO },
	       { SURICATA, "byte_math:bytes 1,offset 0,oper /,rvalue 0,result n;", NO },
	       { SNORT3,
		 "content:\"END\"; ber_data:0x30; ber_skip:1,optional; ber_skip:2; ber_data:4; "
		 "content:\"!\",within 1;",
		 YES },
	       { SNORT3, "content:\"END\"; ber_data:0x30; ber_skip:1;", NO });
}

static void base64(void **state)
{
	struct rig *rig = *state;
	rig->payload.bytes = SPAN("k=AAAA&k=aGVs bG8h");
	EXPECT(rig,
	       { SURICATA, "content:\"k=\"; base64_decode:relative; base64_data; content:\"hel\"; bsize:3;",
		 YES },
	       { SNORT3,
		 "content:\"&k=\"; base64_decode:relative; base64_data; content:\"hello!\"; pkt_data; "
		 "content:\"k=\";",
		 YES },
	       { SURICATA, "base64_decode:offset 9,bytes 3; base64_data; content:\"he\";", YES },
	       { SNORT3, "base64_decode:offset 9,bytes 3; base64_data; content:\"he\";", NO });
}

static void open_views(void **state)
{
	struct rig *rig = *state;
	rig->payload = (struct view){ SPAN("GET /abc"), 0, VIEW_OPEN };
	EXPECT(rig, { SURICATA, "content:\"abcd\";", NO }, { SURICATA, "content:\"abc\"; endswith;", MORE },
	       { SURICATA, "content:\"GET\"; content:!\"x\"; within:5;", YES },
	       { SURICATA, "content:!\"x\";", MORE }, { SURICATA, "pcre:\"/^POST/\";", NO },
	       { SURICATA, "pcre:\"/^GET .abcd/\";", MORE }, { SURICATA, "pcre:\"/abc.*/\";", YES },
	       { SURICATA, "pcre:\"/abc$/\";", MORE }, { SURICATA, "pcre:\"/xyz/\";", NO },
	       { SURICATA, "pcre:\"/\\d/\";", MORE }, { SURICATA, "pcre:!\"/^POST/\";", YES },
	       { SURICATA, "bsize:>3;", YES }, { SURICATA, "bsize:<3;", NO }, { SURICATA, "bsize:8;", MORE },
	       { SURICATA, "byte_test:4,>,0,6;", MORE });
	rig->payload.end = VIEW_PAUSED;
	EXPECT(rig, { SURICATA, "content:!\"x\";", YES }, { SURICATA, "content:!\"x\"; depth:9;", MORE },
	       { SURICATA, "pcre:\"/abc$/\"; isdataat:!1,relative;", YES });
	rig->payload.base = 100;
	EXPECT(rig, { SURICATA, "pcre:\"/^GET/\";", NO }, { SURICATA, "pcre:\"/GET/A\";", NO },
	       { SURICATA, "content:\"GET\"; depth:9;", NO },
	       { SURICATA, "content:\"GET\"; offset:100; depth:3;", YES });
}

static void fields(void **state)
{
	struct rig *rig = *state;
	rig->fields[0] = (struct rig_field){ "http.uri", SPAN("/a%41+  B") };
	rig->fields[1] = (struct rig_field){ "tls.certs", SPAN("one") };
	rig->fields[2] = (struct rig_field){ "tls.certs", SPAN("two") };
	rig->fields[3] = (struct rig_field){ "file.name", SPAN("Report.PDF") };
	EXPECT(rig,
	       { SURICATA,
		 "content:\"/a\"; http_uri; byte_test:1,=,0x25,0,relative; pcre:\"/^%41/UR\"; urilen:9;",
		 YES },
	       { SURICATA, "uricontent:\"/a\"; content:\"/a\";", NO },
	       { SURICATA, "http.host; content:!\"x\";", NO },
	       { SURICATA, "tls.certs; content:\"one\"; content:\"two\";", NO },
	       { SURICATA, "tls.certs; content:\"two\"; tls.certs; content:\"one\";", YES },
	       { SURICATA, "filename:\"report\"; fileext:\"pdf\";", YES },
	       { SURICATA, "fileext:\"df\";", NO },
	       { SURICATA,
		 "http.uri; url_decode; compress_whitespace; dotprefix; to_uppercase; content:\"./AA B\"; "
		 "bsize:6;",
		 YES },
	       { SURICATA,
		 "http.uri; strip_whitespace; to_lowercase; content:\"+b\"; http.uri; content:\"B\";", YES },
	       { SURICATA, "http.uri; pcrexform:\"%(..)\"; xor:\"0103\"; content:\"52\"; bsize:2;", YES });
	rig->fields[0].bytes = SPAN("abc");
	rig->fields[1] = (struct rig_field){ "http.header", SPAN(":path: /\r\nX-A: B\r\n") };
	EXPECT(rig, { SURICATA, "http.uri; to_md5; content:\"|90 01 50 98|\"; bsize:16;", YES },
	       { SURICATA, "http.uri; to_sha1; content:\"|a9 99 3e 36|\"; bsize:20;", YES },
	       { SURICATA, "http.uri; to_sha256; content:\"|ba 78 16 bf|\"; bsize:32;", YES },
	       { SURICATA,
		 "http.header; strip_pseudo_headers; header_lowercase; content:\"x-a: B\"; startswith;",
		 YES });
}

static void headers(void **state)
{
	struct rig *rig = *state;
	rig_packet(rig, "4610 0032 0007 4000 4006 0000 0a000001 0a000001 83030400"
			"0001 0002 00000009 0000000a 60c2 0100 0000 0000 020405b4 6869");
	EXPECT(rig,
	       { SNORT3,
		 "ttl:>63; tos:16; id:7; ip_proto:tcp; fragbits:D; fragoffset:0; ipopts:lsrr; dsize:2;",
		 YES },
	       { SNORT3, "seq:9; ack:10; window:256; flags:S,12; flags:S+; flags:*SF;", YES },
	       { SNORT3, "flags:S;", NO }, { SNORT3, "flags:!SA;", NO }, { SNORT3, "ipopts:rr;", NO },
	       { SNORT3, "fragbits:M+;", NO }, { SNORT3, "itype:0;", NO }, { SURICATA, "ttl:64-70;", NO },
	       { SNORT2, "ttl:64-70; sameip;", YES }, { SURICATA, "ip_proto:!6;", NO },
	       { SURICATA,
		 "tcp.mss:1460; tcp.hdr; bsize:24; ipv4.hdr; content:\"|83|\"; offset:20; ipv4-csum:invalid;",
		 YES });
	assert_int_equal(rig_match(rig, SNORT3, "content:\"i\"; replace:\"o\";"), YES);
	match_replace(rig->list->rules, &rig->match);
	assert_memory_equal(packet_payload(&rig->packet).data, "ho", 2);

	rig_packet(rig, "4500 001c 0000 0000 4001 0000 0a000001 0a000002 0800 f7fa 0002 0003");
	EXPECT(rig, { SNORT3, "itype:8; icode:<1; icmp_id:2; icmp_seq:3;", YES },
	       { SNORT3, "icmp_id:3;", NO }, { SURICATA, "icmpv4-csum:valid; icmpv4.hdr; bsize:8;", YES },
	       { SURICATA, "sameip;", NO }, { SURICATA, "seq:0;", NO });
	rig_packet(rig, "4500 0034 0000 0000 4011 0000 0a000001 0a000002 0001 006f 0020 0000"
			"00000001 00000000 00000002 000186a0 00000002 00000003");
	EXPECT(rig, { SNORT3, "rpc:100000,*,3;", YES }, { SNORT3, "rpc:100000,4;", NO });
}

static void names_the_option_that_failed(void **state)
{
	struct rig *rig = *state;
	rig->payload.bytes = SPAN("xxab");
	assert_int_equal(rig_match(rig, SNORT3, "content:\"a\"; content:\"c\",within 1;"), NO);
	const struct match_failure *failure = match_last_failure(rig->match.worker);
	assert_true(span_equal(failure->option, SPAN("content:\"c\",within 1")));
	assert_int_equal(failure->offset, 3);
}

/* Plain backtracking would try 2^64 ways, and spend any budget. */
static void work_is_bounded(void **state)
{
	static uint8_t bytes[65536];
	struct rig *rig = *state;
	memset(bytes, 'a', sizeof bytes);
	rig->payload.bytes = (struct span){ bytes, sizeof bytes };
	EXPECT(rig,
	       { SNORT3,
		 "content:\"a\"; content:\"a\",distance 0; content:\"a\",distance 0; content:\"b\",distance "
		 "0;",
		 NO },
	       { SNORT3, "content:\"a\"; pcre:\"/\\d/R\";", NO },
	       { SNORT3, "content:\"a\"; pcre:!\"/a$/R\"; content:\"a\",distance 0;", NO },
	       { SNORT3, "content:\"a\"; pcre:\"/\\b\\d/R\";", OUTCOME_LIMIT },
	       { SNORT3, "pcre:!\"/^(a|aa)+\\d/\";", YES },
	       { SNORT3, "pcre:!\"/^(a|aa)+(?(1)\\d)/\";", OUTCOME_LIMIT });
	assert_int_equal(counter_read(&rig->counters, COUNTER_match_work_limit), 2);
}

/* No one start takes `match.regex-steps`, but all together would take seconds. */
static void backtracking_from_many_starts_gives_way(void **state)
{
	static uint8_t fields[60000];
	struct rig *rig = *state;
	for (size_t i = 0; i < sizeof fields; i++)
		fields[i] = i % 13 ? 'a' : '&';
	fields[sizeof fields - 2] = '=';
	fields[sizeof fields - 1] = 'x';
	rig->payload.bytes = (struct span){ fields, sizeof fields };
	EXPECT(rig, { SNORT3, "pcre:\"/(?:\\w+\\s?)+=\\d/\";", NO });
	assert_true(rig->match.worker->steps[0].has_run_out);
	/* With a condition, backtracking is the only way, and then has all its steps. */
	EXPECT(rig, { SNORT3, "pcre:\"/^(&)(?:a|&)*?=(?(1)x)|y/\";", YES });
}

static void integer_comparisons(void **state)
{
	struct rig *rig = *state;
	rig->payload.bytes = SPAN("twenty bytes of text");
	EXPECT(rig, { SURICATA, "bsize:19-21; bsize:!20-22; bsize:!=0x13; bsize:<1KiB;", YES },
	       { SURICATA, "bsize:!19-21;", NO },
	       { SURICATA, "bsize:&0x1c=0x14; bsize:&3!=1; content:\"text\";", YES },
	       { SURICATA, "bsize:&0x10=0;", NO }, { SURICATA, "bsize:>18446744073709551615;", NO });
	assert_int_equal(rig_rule(rig, SURICATA, "dsize:&1=1;")->max_dsize, UINT32_MAX);

	const uint64_t types[] = { 2, 3 };
	rig->fields[0] = (struct rig_field){ "snmp.pdu_type", { (const uint8_t *)types, sizeof types } };
	EXPECT(rig, { SURICATA, "snmp.pdu_type:3;", YES }, { SURICATA, "snmp.pdu_type:>3;", NO });
}

static void entropy(void **state)
{
	struct rig *rig = *state;
	rig->payload.bytes = SPAN("aaaabcde");
	EXPECT(rig,
	       { SURICATA, "entropy:value 2; entropy:>=2; entropy:value <= 2; entropy:value 1.9-2.1;", YES },
	       { SURICATA, "entropy:value >2;", NO }, { SURICATA, "entropy:value <2;", NO },
	       { SURICATA, "entropy:value 2-3;", NO }, { SURICATA, "entropy:value !2-3;", YES },
	       { SURICATA, "entropy:bytes 4, value = 0; entropy:value 1, offset 6;", YES },
	       { SURICATA, "entropy:offset 8, value >= 0;", NO });
	rig->payload.end = VIEW_OPEN;
	EXPECT(rig, { SURICATA, "entropy:value 2;", MORE }, { SURICATA, "entropy:bytes 4, value 0;", YES });
}

static void decoding_transforms(void **state)
{
	struct rig *rig = *state;
	rig->fields[0] = (struct rig_field){ "http.uri", SPAN("/Zm9v YmFy") };
	EXPECT(rig, { SURICATA, "http.uri; from_base64:offset 1; content:\"foo\"; bsize:3;", YES },
	       { SURICATA, "http.uri; from_base64:offset 1, bytes 3; content:\"fo\"; bsize:2;", YES },
	       { SURICATA, "http.uri; from_base64:mode rfc2045, offset 1; content:\"foobar\";", YES },
	       { SURICATA, "http.uri; from_base64:mode strict, offset 1; content:\"foo\";", NO });
	rig->fields[0].bytes = SPAN("H4sIAAAAAAACA0tMHB4gCQDPrFcUyQAAAA==");
	EXPECT(rig, { SURICATA, "http.uri; from_base64; gunzip; content:\"aab\"; endswith; bsize:201;", YES },
	       { SURICATA, "http.uri; from_base64; gunzip:max-size 8; content:\"aaaa\"; bsize:8;", YES },
	       { SURICATA, "http.uri; from_base64; zlib_deflate; content:\"aaaa\";", NO });
	rig->fields[0].bytes = SPAN("eJxLTBweIAkADrlMKw==");
	EXPECT(rig, { SURICATA, "http.uri; from_base64; zlib_deflate; content:\"aab\"; bsize:201;", YES });
}

static void domains(void **state)
{
	struct rig *rig = *state;
	rig->fields[0] = (struct rig_field){ "http.host", SPAN("www.news.Example.CO.uk") };
	rig->fields[1] = (struct rig_field){ "tls.sni", SPAN("localhost") };
	EXPECT(rig, { SURICATA, "http.host; domain; content:\"Example.CO.uk\"; bsize:13;", YES },
	       { SURICATA, "http.host; tld; content:\"CO.uk\"; bsize:5;", YES },
	       { SURICATA, "tls.sni; domain; bsize:9;", YES });
}

static void asn1(void **state)
{
	struct rig *rig = *state;
	rig->payload.bytes = SPAN("go\x30\x09\x03\x02\x08\xff\x30\x03\x03\x01\x01\x09\x82\x01\x01\x03");
	EXPECT(rig, { SURICATA, "asn1:bitstring_overflow, absolute_offset 2;", YES },
	       { SURICATA, "asn1:bitstring_overflow, absolute_offset 4;", NO },
	       { SNORT3, "content:\"go\"; asn1:oversize_length 8, relative_offset 0;", YES },
	       { SNORT3, "content:\"go\"; asn1:oversize_length 9, double_overflow, relative_offset 0;", NO },
	       { SNORT2, "asn1:double_overflow, absolute_offset 13;", YES });
}

static void snort_ftp_bounces(void **state)
{
	struct rig *rig = *state;
	rig->payload.bytes = SPAN("PORT 10,0,0,1,4,1\r\n");
	rig->match.source = ADDRESS_V4_BASE | 0x0a000001;
	EXPECT(rig, { SNORT3, "content:\"PORT\"; ftpbounce;", NO });
	rig->match.source++;
	EXPECT(rig, { SNORT3, "content:\"PORT\"; ftpbounce;", YES }, { SNORT2, "ftpbounce;", NO });
}

static void repeated_fields_alone_mean_the_request(void **state)
{
	assert_int_equal(rig_rule(*state, SURICATA, "ftp.command; content:\"USER\";")->directions,
			 ON_TO_SERVER);
	assert_int_equal(
		rig_rule(*state, SURICATA, "ftp.command; content:\"EPSV\"; ftp.dynamic_port:80;")->directions,
		ON_BOTH);
}

static void vlans(void **state)
{
	static uint8_t frame[] = "ddddddssssss\x88\xa8\0\xc8\x81\0\x20\0\x81\0\1\x90\x08\0";
	struct rig *rig = *state;
	rig->packet = (struct packet){ .data = frame, .len = sizeof frame };
	rig->match.packet = &rig->packet;
	EXPECT(rig,
	       { SURICATA, "vlan.layers:3; vlan.id:200,0; vlan.id:0; vlan.id:400,-1; vlan.id:<401,all;",
		 YES },
	       { SURICATA, "vlan.id:200,1;", NO }, { SURICATA, "vlan.id:>0,all;", NO });
	rig->packet = (struct packet){ .data = frame };
	EXPECT(rig, { SURICATA, "vlan.layers:0;", YES }, { SURICATA, "vlan.id:!5,all;", NO });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(contents),
		RIG_TEST(backtracking_from_many_starts_gives_way),
		RIG_TEST(numbers),
		RIG_TEST(base64),
		RIG_TEST(open_views),
		RIG_TEST(fields),
		RIG_TEST(headers),
		RIG_TEST(names_the_option_that_failed),
		RIG_TEST(work_is_bounded),
		RIG_TEST(integer_comparisons),
		RIG_TEST(entropy),
		RIG_TEST(decoding_transforms),
		RIG_TEST(domains),
		RIG_TEST(asn1),
		RIG_TEST(snort_ftp_bounces),
		RIG_TEST(vlans),
		RIG_TEST(repeated_fields_alone_mean_the_request),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
