/* What rules mean on a stream, wherever its segments end. */
#include <netinet/in.h>
#include <stdio.h>

#include "base/heap.h"
#include "detect/rig.h"

#define TCP(options) "alert tcp any any -> any any (" options " sid:1;)\n"
#define RESPONSE "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n"
#define REQUEST "GET /a HTTP/1.1\r\nHost: h\r\n\r\n"
#define TLS_RECORD "\x16\3\3\1\4\x63\1\1\1" FILL_256
#define FILL_256 TIMES_16(TIMES_16("."))
#define TIMES_16(text) text text text text text text text text text text text text text text text text

static const struct example {
	const char *rules;
	const char *turns[4]; /* the client's first */
	unsigned alerts;      /* of sid 1 */
} examples[] = {
	{ TCP("content:\"a long literal, cut anywhere\";"), { "is a long literal, cut anywhere?" }, 1 },
	{ TCP("content:\"first\"; content:\"second\"; distance:0;"), { "first", "reply", "second" }, 1 },
	{ TCP("content:\"first\"; content:\"second\"; distance:0;"), { "second first" }, 0 },
	{ TCP("content:\"first\"; pcre:\"/oa/R\";"), { "oa first and", "reply", "then oa." }, 1 },
	{ TCP("content:\"once\";"), { "once and more", "reply", "nothing new" }, 1 },
	{ TCP("content:\"again\";"), { "again", "reply", "again" }, 2 },
	{ TCP("content:\"start of turn\"; depth:13;"), { "hello", "reply", "start of turn" }, 1 },
	{ TCP("content:\"user\"; content:!\"guest\"; distance:0;"), { "user guest" }, 0 },
	{ TCP("content:\"user\"; content:!\"guest\"; distance:0;"), { "user admin" }, 1 },
	{ TCP("content:\"user\"; content:!\"guest\"; distance:0;"), { "user admin", "who?", "guest" }, 1 },
	{ TCP("content:\"late\"; flowbits:isset,b;") "alert tcp any any -> any any (content:\"key\"; "
						     "flowbits:set,b; sid:2;)",
	  { "late key" },
	  1 },
	{ TCP("content:\"late\"; flowbits:isset,b;") "alert tcp any any -> any any (content:\"key\"; "
						     "flowbits:set,b; sid:2;)",
	  { "late", "key", "more" },
	  0 },
	/* The bit is set as the turn ends, by the packet that has the first bytes of the next. */
	{ TCP("content:\"reply\"; flowbits:isset,b;") "alert tcp any any -> any any (content:\"key\"; "
						      "content:!\"x\"; flowbits:set,b; sid:2;)",
	  { "key", "reply" },
	  1 },
	{ "alert http any any -> any any (content:\"GET\"; sid:1;)", { REQUEST }, 1 },
	{ "alert http any any -> any any (content:\"GET\"; sid:1;)", { "\1\2 GET" }, 0 },
	{ TCP("http.uri; content:\"/a\"; http.host; content:\"h\";"),
	  { REQUEST, RESPONSE "0123456789", REQUEST },
	  2 },
	{ TCP("file.data; content:\"789\"; endswith;"), { REQUEST, RESPONSE "0123456789" }, 1 },
	{ TCP("file.data; content:\"234\"; endswith;"), { REQUEST, RESPONSE "0123456789" }, 0 },
	{ TCP("file.data; content:\"0123\"; depth:4; content:!\"9\";"),
	  { REQUEST, RESPONSE "0123456789" },
	  0 },
	{ TCP("http.stat_code; content:\"200\"; file.data; content:\"89\";"),
	  { REQUEST, RESPONSE "0123456789" },
	  1 },
	{ TCP("app-layer-protocol:!http; content:\"GET\";"),
	  { "GET\1\2\3\4 is no request, nor anything else" },
	  1 },
	{ TCP("tls.version:1.2; content:\"after the record\";"), { TLS_RECORD "and after the record" }, 1 },
	/* It might begin a request, so it becomes a body only when the flow ends, with no packet at hand. */
	{ TCP("http.request_body; content:\"UNFINISHEDMETHODNAME\";"),
	  { REQUEST "UNFINISHEDMETHODNAME" },
	  1 },
	{ TCP("content:\"bad\";") "pass tcp any any -> any any (content:\"fine\"; sid:2;)",
	  { "fine", "reply", "bad" },
	  0 },
};

static struct span text(const char *string)
{
	return (struct span){ (const uint8_t *)string, strlen(string) };
}

static void segment_size_changes_nothing(void **state)
{
	for (const struct example *example = examples; example < examples + COUNT_OF(examples); example++) {
		struct rig *rig = rig_create(example->rules, &settings_default);
		for (size_t size = 1; size < 64; size++) {
			rig_connect(rig, IPPROTO_TCP, 80);
			for (unsigned turn = 0; example->turns[turn]; turn++)
				rig_send(rig, turn % 2, text(example->turns[turn]), size);
			engine_flush(rig->engine);
			if (rig->alerts[1] != example->alerts)
				fail_msg("%u alerts in segments of %zu for %s", rig->alerts[1], size,
					 example->rules);
			rig->alerts[1] = 0;
		}
		rig_destroy(rig);
	}
}

static unsigned alerts_with_gap(const char *rules, const char *head, size_t gap)
{
	struct rig *rig = rig_create(rules, &settings_default);
	uint8_t *filler = memset(heap_zalloc(gap, 1), '.', gap);
	rig_connect(rig, IPPROTO_TCP, 80);
	rig_send(rig, TO_SERVER, text(head), 1460);
	rig_send(rig, TO_SERVER, SPAN("the"), 1460);
	rig_send(rig, TO_SERVER, (struct span){ filler, gap }, 1460);
	rig_send(rig, TO_SERVER, SPAN("qZx7-rare-Kw"), 1460);
	unsigned alerts = rig->alerts[1];
	free(filler);
	rig_destroy(rig);
	return alerts;
}

static void contents_match_anywhere_within_the_window(void **state)
{
	const char *raw = TCP("content:\"the\"; content:\"qZx7-rare-Kw\";");
	const char *body = TCP("http.request_body; content:\"the\"; content:\"qZx7-rare-Kw\";");
	const char *head = "POST / HTTP/1.1\r\nContent-Length: 999999\r\n\r\n";
	assert_int_equal(alerts_with_gap(raw, "", 4 * KIB - 15), 1);
	assert_int_equal(alerts_with_gap(raw, "", 8 * KIB), 0);
	assert_int_equal(alerts_with_gap(body, head, 64 * KIB - 15), 1);
	assert_int_equal(alerts_with_gap(body, head, 128 * KIB), 0);
}

/* The segment that settles the protocol is read again with those before it, and is also a packet. */
static void one_match_is_one_alert(void **state)
{
	struct rig *rig = rig_create(TCP("content:\"/login\"; depth:20;"), &settings_default);
	rig_connect(rig, IPPROTO_TCP, 80);
	rig_send(rig, TO_SERVER, SPAN("PO"), 1460);
	rig_send(rig, TO_SERVER, SPAN("ST /login HTTP/1.1\r\n\r\n"), 1460);
	assert_int_equal(rig->alerts[1], 1);
	rig_destroy(rig);
}

static void a_long_span_does_not_bring_back_an_old_match(void **state)
{
	const char *rule = TCP("content:\"qZx7-rare-Kw\"; depth:20; content:\"the\"; within:9000;");
	assert_int_equal(alerts_with_gap(rule, "qZx7-rare-Kw", 6 * KIB), 1);
}

static void the_completing_packet_and_all_after_it_are_dropped(void **state)
{
	struct rig *rig =
		rig_create("drop tcp any any -> any any (content:\"attack\"; content:!\"x\"; sid:1;)",
			   &settings_default);
	rig_connect(rig, IPPROTO_TCP, 80);
	rig_send(rig, TO_SERVER, SPAN("an attac"), 1);
	assert_int_equal(rig->dropped, 0);
	rig_send(rig, TO_SERVER, SPAN("k"), 1);
	assert_int_equal(rig->counters.value[COUNTER_detect_alert], 1);
	rig_send(rig, TO_CLIENT, SPAN("reply"), 5);
	assert_int_equal(rig->dropped, 4);
	rig_destroy(rig);
}

/* Whichever content is the trigger, and though no rule reads the body. */
static void raw_bytes_after_the_fields_are_judged_at_once(void **state)
{
	const char *rules[] = {
		"drop http any any -> any any (content:\"attack\"; fast_pattern; http.uri; content:\"/\"; "
		"sid:1;)",
		"drop http any any -> any any (content:\"att\"; http.uri; content:\"/qZx7-Kw\"; "
		"fast_pattern; sid:1;)",
	};
	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		struct rig *rig = rig_create(rules[i], &settings_default);
		rig_connect(rig, IPPROTO_TCP, 80);
		rig_send(rig, TO_SERVER,
			 SPAN("POST /qZx7-Kw HTTP/1.1\r\nContent-Length: 99\r\n\r\nsome body"), 9);
		assert_int_equal(rig->dropped, 0);
		rig_send(rig, TO_SERVER, SPAN("attack"), 9);
		assert_int_equal(rig->alerts[1], 1);
		assert_int_not_equal(rig->dropped, 0);
		rig_destroy(rig);
	}
}

#define SSH_OFFER "SSH-2.0-a\r\n\0\0\0\4\0\x14<<"
#define SSH_PACKET "\0\0\0\x08\0\x1e<<\0\0\0>"

static unsigned alerts_on_ssh(const char *rules, struct span answer, struct span more)
{
	struct rig *rig = rig_create(rules, &settings_default);
	rig_connect(rig, IPPROTO_TCP, 22);
	rig_send(rig, TO_SERVER, SPAN(SSH_OFFER), 100);
	rig_send(rig, TO_CLIENT, answer, 100);
	rig_send(rig, TO_SERVER, more, 1);
	unsigned alerts = rig->alerts[1];
	rig_destroy(rig);
	return alerts;
}

static void a_snort3_rule_reads_one_ssh_packet_at_a_time(void **state)
{
	const char *snort3 = TCP("flow:to_server; content:\"<<|00 00 00|\",nocase;");
	const char *suricata = TCP("flow:to_server; content:\"<<|00 00 00|\"; nocase;");
	assert_int_equal(alerts_on_ssh(snort3, SPAN(SSH_OFFER), SPAN("\0\0\0\4\0\x1e..")), 0);
	assert_int_equal(alerts_on_ssh(snort3, SPAN(SSH_OFFER), SPAN(SSH_PACKET)), 1);
	assert_int_equal(alerts_on_ssh(snort3, SPAN("what?\r\n"), SPAN("\0\0\0\4\0\x1e..")), 1);
	assert_int_equal(alerts_on_ssh(suricata, SPAN(SSH_OFFER), SPAN("\0\0\0\4\0\x1e..")), 1);
}

static void a_full_watch_list_keeps_the_drop_rule(void **state)
{
	struct settings settings = settings_default;
	settings.max_pending = 1;
	struct rig *rig =
		rig_create(TCP("content:\"qZx7-rare-Kw\"; content:\"the\";") "drop tcp any any -> any any "
									     "(content:\"qZx7-rare-Kw\"; "
									     "content:\"and\"; sid:2;)",
			   &settings);
	rig_connect(rig, IPPROTO_TCP, 80);
	rig_send(rig, TO_SERVER, SPAN("qZx7-rare-Kw"), 100);
	rig_send(rig, TO_SERVER, SPAN("the and"), 100);
	assert_int_equal(rig->counters.value[COUNTER_uninspected_pending], 1);
	assert_int_equal(rig->alerts[2], 1);
	rig_destroy(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(segment_size_changes_nothing),
		cmocka_unit_test(contents_match_anywhere_within_the_window),
		cmocka_unit_test(one_match_is_one_alert),
		cmocka_unit_test(a_long_span_does_not_bring_back_an_old_match),
		cmocka_unit_test(the_completing_packet_and_all_after_it_are_dropped),
		cmocka_unit_test(raw_bytes_after_the_fields_are_judged_at_once),
		cmocka_unit_test(a_snort3_rule_reads_one_ssh_packet_at_a_time),
		cmocka_unit_test(a_full_watch_list_keeps_the_drop_rule),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
