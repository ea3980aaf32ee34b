/* What rules mean on a stream, wherever its segments end. */
#include <netinet/in.h>
#include <stdio.h>

#include "detect/rig.h"
#include "weir/heap.h"

#define TCP(options) "alert tcp any any -> any any (" options " sid:1;)\n"
#define RESPONSE "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n"
#define REQUEST "GET /a HTTP/1.1\r\nHost: h\r\n\r\n"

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

static void a_full_watch_list_keeps_the_drop_rule(void **state)
{
	struct settings settings = settings_default;
	settings.watches_most = 1;
	struct rig *rig =
		rig_create(TCP("content:\"qZx7-rare-Kw\"; content:\"the\";") "drop tcp any any -> any any "
									     "(content:\"qZx7-rare-Kw\"; "
									     "content:\"and\"; sid:2;)",
			   &settings);
	rig_connect(rig, IPPROTO_TCP, 80);
	rig_send(rig, TO_SERVER, SPAN("qZx7-rare-Kw"), 100);
	rig_send(rig, TO_SERVER, SPAN("the and"), 100);
	assert_int_equal(rig->counters.value[COUNTER_uninspected_watches], 1);
	assert_int_equal(rig->alerts[2], 1);
	rig_destroy(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(segment_size_changes_nothing),
		cmocka_unit_test(contents_match_anywhere_within_the_window),
		cmocka_unit_test(the_completing_packet_and_all_after_it_are_dropped),
		cmocka_unit_test(a_full_watch_list_keeps_the_drop_rule),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
