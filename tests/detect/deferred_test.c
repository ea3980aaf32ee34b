/* Bytes in arrears must change no verdict and no alert. With no filter, the parser gets each segment at once.
 */
#include <netinet/in.h>
#include <stdio.h>

#include "compile/ruleset.h"
#include "detect/rig.h"

enum { FILTERED, PLAIN, RIGS, RULES = 4, CONVERSATIONS = 60, MAX_FILLER = 400 };

#define PICK(seed, ...)                                                                                      \
	(((const char *[]){ __VA_ARGS__ })[random_below(seed, COUNT_OF(((const char *[]){ __VA_ARGS__ })))])

#define WORDS "Qzjx-kvw-7Xq", "jq9ZZ", "vkXj4qzw", "Zq"

static void write_rule(uint64_t *seed, unsigned sid, FILE *out)
{
	const char *action = PICK(seed, "alert", "alert", "drop");
	const unsigned kind = sid == 1 ? 0 : 1 + random_below(seed, 7);
	if (!kind) {
		fprintf(out, "alert tcp any any -> any any (content:\"%s\"; flowbits:set,seen; ",
			PICK(seed, WORDS));
	} else {
		fprintf(out, "%s http any any -> any any (%s content:\"%s\"; ", action,
			kind == 1 ? "http.header;"
				  : PICK(seed, "file.data;", "file.data;", "http.request_body;"),
			PICK(seed, WORDS));
		if (!random_below(seed, 4))
			fprintf(out, "offset:%u; depth:14; ", random_below(seed, 80));
		if (random_below(seed, 2))
			fprintf(out, "content:\"%s\"; %s", PICK(seed, WORDS),
				PICK(seed, "", "distance:0; ", "endswith; "));
		fputs(PICK(seed, "", "", "flowbits:isset,seen; "), out);
	}
	fprintf(out, "sid:%u;)\n", sid);
}

static int write_piece(uint64_t *seed, char *text, size_t room)
{
	const int filler = (int)random_below(seed, random_below(seed, 2) ? MAX_FILLER : 80);
	return snprintf(text, room, "%0*d%s", filler, 1, PICK(seed, WORDS, "", ""));
}

static void write_message(uint64_t *seed, enum direction direction, FILE *out)
{
	char text[4 * (MAX_FILLER + MAX_PATTERN)];
	int len = write_piece(seed, text, sizeof text);
	fprintf(out, "%s\r\nX: %.*s\r\n", direction == TO_SERVER ? "POST / HTTP/1.1" : "HTTP/1.1 200 OK", len,
		text);
	len = 0;
	for (unsigned pieces = 1 + random_below(seed, 4); pieces--;)
		len += write_piece(seed, text + len, sizeof text - len);
	if (random_below(seed, 2)) {
		fprintf(out, "Content-Length: %d\r\n\r\n%s", len, text);
		return;
	}
	fputs("Transfer-Encoding: chunked\r\n\r\n", out);
	for (int at = 0, chunk; at < len; at += chunk) {
		chunk = 1 + (int)random_below(seed, len - at);
		fprintf(out, "%x\r\n%.*s\r\n", chunk, chunk, text + at);
	}
	fputs("0\r\n\r\n", out);
}

static uint64_t body_bytes(const struct rig *rig)
{
	return rig->counters.value[COUNTER_detect_body_bytes];
}

/* Now and then a segment goes unseen, or is sent again. */
static void send_segment(uint64_t *seed, struct rig **rigs, enum direction direction, struct span bytes)
{
	const unsigned fate = random_below(seed, 200);
	for (unsigned i = 0; i < RIGS; i++) {
		if (fate)
			rig_send(rigs[i], direction, bytes, bytes.len);
		else
			rigs[i]->seq[direction] += bytes.len;
		if (fate == 1) {
			rigs[i]->seq[direction] -= bytes.len;
			rig_send(rigs[i], direction, bytes, bytes.len);
		}
	}
}

/* The sides sometimes interrupt each other, and may stop short. Returns how many segments met arrears. */
static unsigned converse(uint64_t *seed, struct rig **rigs)
{
	char *texts[2];
	struct span unsent[2];
	for (enum direction direction = 0; direction < 2; direction++) {
		FILE *out = open_memstream(&texts[direction], &unsent[direction].len);
		write_message(seed, direction, out);
		fclose(out);
		unsent[direction].data = (const uint8_t *)texts[direction];
		unsent[direction].len -=
			random_below(seed, 4) ? 0 : random_below(seed, unsent[direction].len);
	}
	for (unsigned i = 0; i < RIGS; i++)
		rig_connect(rigs[i], IPPROTO_TCP, 80);
	const unsigned most = random_below(seed, 4) ? 8 : 80;
	unsigned lagging = 0;
	for (enum direction direction = TO_SERVER; unsent[TO_SERVER].len || unsent[TO_CLIENT].len;) {
		if (!unsent[direction].len || (unsent[!direction].len && !random_below(seed, 100)))
			direction = !direction;
		const size_t len = min_u64(1 + random_below(seed, most), unsent[direction].len);
		send_segment(seed, rigs, direction, (struct span){ span_take(&unsent[direction], len), len });
		assert_int_equal(rigs[FILTERED]->dropped, rigs[PLAIN]->dropped);
		lagging += body_bytes(rigs[FILTERED]) < body_bytes(rigs[PLAIN]);
	}
	free(texts[TO_SERVER]);
	free(texts[TO_CLIENT]);
	return lagging;
}

static void arrears_change_nothing(void **state)
{
	const char *wanted = getenv("WEIR_SEEDS");
	unsigned seeds = wanted ? strtoul(wanted, NULL, 10) : 60, lagging = 0, fired = 0, dropped = 0;
	for (uint64_t number = 0, seed = 1; number < seeds; number++) {
		struct settings settings = settings_default;
		char *rules;
		size_t len;
		FILE *out = open_memstream(&rules, &len);
		for (unsigned sid = 1; sid <= RULES; sid++)
			write_rule(&seed, sid, out);
		fclose(out);
		struct rig *rigs[RIGS] = { rig_create(rules, &settings) };
		settings.matcher = MATCHER_NONE;
		rigs[PLAIN] = rig_create(rules, &settings);
		for (unsigned conversation = 0; conversation < CONVERSATIONS; conversation++) {
			lagging += converse(&seed, rigs);
			for (unsigned i = 0; i < RIGS; i++)
				engine_flush(rigs[i]->engine);
			assert_int_equal(body_bytes(rigs[FILTERED]), body_bytes(rigs[PLAIN]));
			if (memcmp(rigs[FILTERED]->alerts, rigs[PLAIN]->alerts, sizeof rigs[PLAIN]->alerts) !=
			    0)
				fail_msg("the alerts differ in set %u, conversation %u:\n%s",
					 (unsigned)number, conversation, rules);
		}
		for (unsigned sid = 1; sid <= RULES; sid++)
			fired += rigs[PLAIN]->alerts[sid];
		dropped += rigs[PLAIN]->dropped > 0;
		for (unsigned i = 0; i < RIGS; i++)
			rig_destroy(rigs[i]);
		free(rules);
	}
	assert_true(lagging > seeds * 300);
	assert_true(fired > seeds * 20);
	assert_true(dropped > seeds / 4);
}

/* Sends an answer whose body has `text` at `offset`, a byte at a time. Returns the offset of the first drop.
 */
static size_t first_drop(const char *rules, size_t offset, struct span text)
{
	uint8_t body[1000];
	memset(body, '0', sizeof body);
	memcpy(body + offset, text.data, text.len);
	/* Only if raw bytes are scanned at all does that scan serve the body. */
	char all[KIB];
	snprintf(all, sizeof all, "alert tcp any any -> any any (content:\"vkXj4qzw\"; sid:9;)\n%s", rules);
	struct rig *rig = rig_create(all, &settings_default);
	rig_connect(rig, IPPROTO_TCP, 80);
	rig_send(rig, TO_SERVER, SPAN("GET / HTTP/1.1\r\n\r\n"), SIZE_MAX);
	rig_send(rig, TO_CLIENT, SPAN("HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n"), SIZE_MAX);
	size_t at = 0, lagging = 0;
	for (; at < sizeof body && !rig->dropped; at++) {
		lagging += body_bytes(rig) < at;
		rig_send(rig, TO_CLIENT, (struct span){ body + at, 1 }, 1);
	}
	assert_true(rig->dropped && lagging > at / 2);
	rig_destroy(rig);
	return at - 1;
}

#define DROP_BODY(options) "drop http any any -> any any (flow:to_client; file.data; " options " sid:1;)\n"

static void the_completing_byte_is_dropped(void **state)
{
	/* A literal that only a watch looks for, after a trigger that came with long arrears. */
	assert_int_equal(first_drop(DROP_BODY("content:\"Qzjx-kvw-7Xq\"; content:\"e\"; distance:0;"), 200,
				    SPAN("Qzjx-kvw-7Xq....e")),
			 216);
	/* A pin, which no scan looks for. */
	assert_int_equal(first_drop(DROP_BODY("content:\"Qzjx\"; offset:80; depth:4;"), 80, SPAN("Qzjx")),
			 83);
	/* The body's end. */
	assert_int_equal(first_drop("drop http any any -> any any (filesize:>9; sid:1;)\n"
				    "alert http any any -> any any (file.data; content:\"Qzjx-kvw\"; sid:2;)",
				    0, SPAN("0")),
			 999);
	/* A gate that a bare ACK opens: that of the SYN, the 41 bytes of the head and 100 more. */
	assert_int_equal(
		first_drop(DROP_BODY("content:\"e\"; flowbits:isset,seen;") "alert tcp any any -> any any "
									    "(flags:A; ack:142; "
									    "flowbits:set,seen; sid:2;)",
			   0, SPAN("e")),
		100);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(arrears_change_nothing),
					    cmocka_unit_test(the_completing_byte_is_dropped) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
