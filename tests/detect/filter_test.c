/* The cascade may save work, but never change an alert: every matcher must agree with no filter at all. */
#include <stdio.h>

#include "compile/ruleset.h"
#include "detect/rig.h"

enum { RULES = 120, WORDS = 14, MAX_WORD = 24, MATCHERS = MATCHER_NONE + 1 };

struct generator {
	uint64_t seed;
	char words[WORDS][MAX_WORD + 1];
};

#define PICK(generator, ...)                                                                                 \
	(((const char *[]){ __VA_ARGS__ })[random_below(&(generator)->seed,                                  \
							COUNT_OF(((const char *[]){ __VA_ARGS__ })))])

static unsigned below(struct generator *generator, unsigned bound)
{
	return random_below(&generator->seed, bound);
}

/* Rules and traffic draw on one small vocabulary, so that matches and near misses are both common. */
static void make_words(struct generator *generator)
{
	memset(generator->words, 0, sizeof generator->words);
	for (unsigned word = 0; word < WORDS; word++)
		for (unsigned i = 1 + below(generator, word % 2 ? MAX_WORD : 6); i--;)
			generator->words[word][i] = "etaoqzXJ"[below(generator, 8)];
}

static const char *word(struct generator *generator)
{
	return generator->words[below(generator, WORDS)];
}

static void write_contents(struct generator *generator, FILE *out)
{
	for (unsigned i = 0, count = 1 + below(generator, 3); i < count; i++) {
		const char *text = word(generator);
		bool negated = !below(generator, 8);
		fprintf(out, "content:%s\"%s\"; %s", negated ? "!" : "", text,
			PICK(generator, "", "nocase; "));
		unsigned start = below(generator, 2) * below(generator, 8),
			 room = strlen(text) + below(generator, 2) * below(generator, 40);
		unsigned place = below(generator, 10);
		if (place < 2 || (i && place > 7))
			fprintf(out, i ? "distance:%u; within:%u; " : "offset:%u; depth:%u; ", start, room);
		else if (place == 2 && i)
			fputs("distance:0; ", out);
		else if (place == 3 && !negated)
			fputs("endswith; ", out);
		if (!below(generator, 5))
			fprintf(out, "isdataat:%u,relative; ", below(generator, 120));
	}
	if (!below(generator, 8))
		fprintf(out, "pcre:\"/%s%s/%s\"; ", PICK(generator, "", "^.{0,9}"), word(generator),
			PICK(generator, "i", "R"));
}

static void write_rule(struct generator *generator, unsigned sid, FILE *out)
{
	unsigned kind = below(generator, 10);
	fprintf(out, "alert %s %s %s %s any %s (",
		kind < 5 ? "http" : PICK(generator, "tcp", "tcp", "udp", "ip"),
		PICK(generator, "any", "any", "10.0.0.1", "[10.0.0.2,10.9.0.0/16]"),
		PICK(generator, "any", "any", "any", "80", "1024:"), PICK(generator, "->", "->", "<>"),
		PICK(generator, "any", "any", "any", "80", "[80,99]"));
	if (kind < 3) {
		for (unsigned buffers = 1 + below(generator, 2); buffers--;) {
			fputs(buffers ? PICK(generator, "http.uri; ", "http.host.raw; dotprefix; ")
				      : PICK(generator, "http.uri.raw; ", "http.header; ",
					     "http.request_body; "),
			      out);
			write_contents(generator, out);
		}
	} else if (kind < 5) {
		fputs("flow:to_client; file.data; ", out);
		write_contents(generator, out);
	} else if (kind < 9) {
		fputs(PICK(generator, "", "", "flow:to_server; ", "flow:established,to_client; ",
			   "dsize:<30; "),
		      out);
		write_contents(generator, out);
	} else {
		fputs(PICK(generator, "", "flags:S; ", "flags:F+; ", "flags:PA; ", "dsize:>20; "), out);
	}
	if (!below(generator, 6))
		fprintf(out, "flowbits:%s,bit%u; ", kind < 5 ? "isset" : "set", below(generator, 3));
	fprintf(out, "sid:%u;)\n", sid);
}

static void write_prose(struct generator *generator, FILE *out, unsigned most)
{
	for (unsigned i = 1 + below(generator, most); i--;) {
		const char *text = word(generator);
		unsigned fault = below(generator, 8);
		fprintf(out, "%c%s", fault == 0 ? *text ^ 0x20 : fault == 1 ? '-' : *text, text + 1);
	}
}

static void write_message(struct generator *generator, enum direction direction, FILE *out)
{
	if (direction == TO_SERVER) {
		fputs("POST /", out);
		write_prose(generator, out, 4);
		fprintf(out, " HTTP/1.1\r\nHost: %s\r\nX: ", word(generator));
	} else {
		fputs("HTTP/1.1 200 OK\r\nX: ", out);
	}
	write_prose(generator, out, 4);
	fputs("\r\nTransfer-Encoding: chunked\r\n\r\n", out);
	for (unsigned chunks = below(generator, 10); chunks--;) {
		const char *text = word(generator);
		fprintf(out, "1\r\n%c\r\n", *text);
		if (text[1])
			fprintf(out, "%zx\r\n%s\r\n", strlen(text) - 1, text + 1);
	}
	fputs("0\r\n\r\n", out);
}

static void converse(struct generator *generator, struct rig **rigs)
{
	unsigned kind = below(generator, 5);
	uint16_t port = below(generator, 2) ? 80 : 99;
	size_t size = below(generator, 2) ? 1460 : 1 + below(generator, 40);
	for (unsigned i = 0; i < MATCHERS; i++)
		rig_connect(rigs[i], kind ? IPPROTO_TCP : IPPROTO_UDP, port);
	for (unsigned turn = 0, turns = 1 + below(generator, 4); turn < turns; turn++) {
		char *text;
		size_t len;
		FILE *out = open_memstream(&text, &len);
		if (kind > 2)
			write_message(generator, turn % 2, out);
		else
			write_prose(generator, out, 12);
		fclose(out);
		for (unsigned i = 0; i < MATCHERS; i++)
			rig_send(rigs[i], turn % 2, (struct span){ (uint8_t *)text, len }, size);
		free(text);
	}
}

static unsigned compare(struct rig **rigs, const char *rules, uint64_t seed)
{
	unsigned fired = 0;
	for (unsigned i = 0; i < MATCHERS; i++)
		engine_flush(rigs[i]->engine);
	for (unsigned sid = 1; sid <= RULES; sid++, rules = strchr(rules, '\n') + 1) {
		unsigned expected = rigs[MATCHER_NONE]->alerts[sid];
		fired += expected;
		for (unsigned i = 0; i < MATCHERS; i++) {
			if (rigs[i]->alerts[sid] != expected)
				fail_msg("seed %u: matcher %u gave %u alerts, not %u, for %.*s",
					 (unsigned)seed, i, rigs[i]->alerts[sid], expected,
					 (int)strcspn(rules, "\n"), rules);
			rigs[i]->alerts[sid] = 0;
		}
	}
	return fired;
}

static void every_matcher_gives_the_same_alerts(void **state)
{
	const char *wanted = getenv("WEIR_SEEDS");
	unsigned seeds = wanted ? strtoul(wanted, NULL, 10) : 10, fired = 0;
	for (uint64_t seed = 0; seed < seeds; seed++) {
		struct generator generator = { seed };
		struct rig *rigs[MATCHERS];
		struct settings settings = settings_default;
		char *rules;
		size_t len;
		make_words(&generator);
		FILE *out = open_memstream(&rules, &len);
		for (unsigned sid = 1; sid <= RULES; sid++)
			write_rule(&generator, sid, out);
		fclose(out);
		for (settings.matcher = 0; settings.matcher < MATCHERS; settings.matcher++)
			rigs[settings.matcher] = rig_create(rules, &settings);
		for (unsigned conversation = 0; conversation < 40; conversation++) {
			converse(&generator, rigs);
			fired += compare(rigs, rules, seed);
		}
		assert_true(rigs[MATCHER_HASH]->counters.value[COUNTER_detect_evaluated] <
			    rigs[MATCHER_NONE]->counters.value[COUNTER_detect_evaluated] / 2);
		for (unsigned i = 0; i < MATCHERS; i++)
			rig_destroy(rigs[i]);
		free(rules);
	}
	assert_true(fired > seeds * 200);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_matcher_gives_the_same_alerts) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
