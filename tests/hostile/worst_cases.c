#include "hostile/worst_cases.h"

#include <isa-l/igzip_lib.h>

#include "base/heap.h"
#include "hostile/text.h"
#include "test.h"

enum { ETHERNET_OVERHEAD = 38, MIN_ETHERNET_PAYLOAD = 46, ATTACKER = 0x00f00000 };
enum { CLIENT_PORT = 50000, HTTP_PORT = 80, OTHER_PORT = 7000, FLIGHT_BYTES = 60000, TRICKLE_BYTES = 64 };
enum { PRIME_STRIDE = 7919, BOMB_PIECE = 4 << 20, HEAD_BYTES = 30000, FRAGMENT_BYTES = 8 };

#define LONG_RESPONSE "HTTP/1.1 200 OK\r\nContent-Length: 999999999\r\n\r\n"

/* clang-format off */
const char worst_case_rules[] =
	"drop tcp any any -> any any (content:\"bait=\"; pcre:\"/^[a-z=]*[0-9]{4}/R\"; sid:900001;)\n"
	"drop http any any -> any any (file.data; content:\"bait=\"; pcre:\"/^[a-z=]*[0-9]{4}/R\"; sid:900002;)\n"
	"alert http any any -> any any (file.data; content:\"bait=\"; content:\"b\"; distance:0; content:\"a\"; distance:0; within:1; byte_test:1,>,200,0,relative; sid:900003;)\n"
	"drop tcp any any -> any any (content:\"loop=\"; pcre:\"/^(a|aa)+\\1[0-9]/R\"; sid:900004;)\n"
	"drop tcp any any -> any any (content:\"chain=\"; content:\"a\"; distance:0; content:\"a\"; distance:0; content:\"a\"; distance:0; content:\"=\"; distance:1; within:1; sid:900005;)\n";
/* clang-format on */

struct attack {
	struct connection connection;
	struct reel *reel;
	uint64_t wire_bytes;
	const struct rule_list *rules;
	uint64_t seed;
	struct text text;
};

uint64_t reel_wire_len(const struct gate_frame *frame)
{
	return max_u64(frame->len, MIN_ETHERNET_PAYLOAD) + ETHERNET_OVERHEAD;
}

void reel_add(void *user, struct gate_frame *frame)
{
	struct reel *reel = user;
	reel->frames = heap_grow(reel->frames, reel->count, sizeof(struct gate_frame *));
	reel->frames[reel->count++] = frame;
	reel->wire_bytes += reel_wire_len(frame);
}

void reel_fini(struct reel *reel)
{
	for (size_t i = 0; i < reel->count; i++)
		gate_frame_release(reel->frames[i]);
	free(reel->frames);
}

static bool goes_on(const struct attack *attack)
{
	return attack->reel->wire_bytes < attack->wire_bytes;
}

static void open_raw(struct attack *attack)
{
	attack->connection.port[TO_CLIENT] = OTHER_PORT;
	forge_open(&attack->connection);
}

static void open_response(struct attack *attack, struct span head)
{
	forge_open(&attack->connection);
	forge_say(&attack->connection, TO_SERVER, SPAN("GET / HTTP/1.1\r\nHost: a.example\r\n\r\n"),
		  FORGE_MSS);
	forge_say(&attack->connection, TO_CLIENT, head, FORGE_MSS);
}

static struct span repeated(struct attack *attack, struct span unit, size_t len)
{
	text_clear(&attack->text);
	while (attack->text.len + unit.len <= len)
		text_add(&attack->text, unit);
	return text_span(&attack->text);
}

static void say_for_ever(struct attack *attack, enum direction direction, struct span unit, size_t size)
{
	struct span bytes = repeated(attack, unit, size == 1 ? TRICKLE_BYTES : max_u64(unit.len, FORGE_MSS));
	while (goes_on(attack))
		forge_say(&attack->connection, direction, bytes, size);
}

static void send_byte_at(struct attack *attack, int64_t offset)
{
	struct segment segment = forge_next(&attack->connection, TO_SERVER, SPAN("a"));
	segment.seq += (uint32_t)offset;
	forge_send(&attack->connection, &segment);
}

static void endless_holes(struct attack *attack)
{
	open_raw(attack);
	for (int64_t i = 0; goes_on(attack); i++)
		send_byte_at(attack, 1 + 2 * (i * PRIME_STRIDE % (FLIGHT_BYTES / 2)));
}

static void scattered_resends(struct attack *attack)
{
	int64_t sent = 0;
	open_raw(attack);
	for (; attack->reel->wire_bytes < attack->wire_bytes / 2; sent++, attack->connection.seq[TO_SERVER]++)
		send_byte_at(attack, 0);
	for (int64_t i = 0; sent && goes_on(attack); i++)
		send_byte_at(attack, -1 - i * PRIME_STRIDE % sent);
}

static void tiny_fragments(struct attack *attack)
{
	struct segment segment =
		forge_next(&attack->connection, TO_SERVER, repeated(attack, SPAN("a"), FLIGHT_BYTES / 4));
	attack->connection.is_udp = true;
	struct gate_frame *whole = forge_frame(&attack->connection, &segment);
	struct span data = forge_ip_payload(whole);
	size_t count = data.len / FRAGMENT_BYTES;
	for (size_t i = 0; goes_on(attack); i++) {
		size_t at = i * PRIME_STRIDE % count * FRAGMENT_BYTES;
		reel_add(attack->reel, forge_fragment(whole, (uint16_t)(i / count), at,
						      (struct span){ data.data + at, FRAGMENT_BYTES },
						      at + FRAGMENT_BYTES < data.len));
	}
	gate_frame_release(whole);
}

/* The address and the port add up to a constant, and to one in XOR, which defeats hashes with no key. */
static void colliding_keys(struct attack *attack)
{
	for (uint32_t i = 0; goes_on(attack); i++) {
		attack->connection.client = ATTACKER + i;
		attack->connection.port[TO_SERVER] = (uint16_t)~i;
		forge_flags(&attack->connection, TO_SERVER, TCP_SYN);
	}
}

static void trickled_stream(struct attack *attack)
{
	open_raw(attack);
	say_for_ever(attack, TO_SERVER, SPAN("bait=abcdefghijk"), 1);
}

static void trickled_body(struct attack *attack)
{
	open_response(attack, SPAN(LONG_RESPONSE));
	forge_say(&attack->connection, TO_CLIENT, repeated(attack, SPAN("x"), FLIGHT_BYTES), FORGE_MSS);
	say_for_ever(attack, TO_CLIENT, SPAN("bait=abcdefghijk"), 1);
}

static void trickled_head(struct attack *attack)
{
	forge_open(&attack->connection);
	forge_say(&attack->connection, TO_SERVER, SPAN("GET / HTTP/1.1\r\n"), 1);
	say_for_ever(attack, TO_SERVER, SPAN("X-A-Long-Header-Name: and a value that is long too\r\n"), 1);
}

static void tiny_chunks(struct attack *attack)
{
	open_response(attack, SPAN("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nbait=\r\n"));
	say_for_ever(attack, TO_CLIENT, SPAN("1\na\n"), FORGE_MSS);
}

static void tiny_requests(struct attack *attack)
{
	forge_open(&attack->connection);
	say_for_ever(attack, TO_SERVER, SPAN("GET / HTTP/1.1\n\n"), FORGE_MSS);
}

/* One literal each of rules that need more, so that they are woken but seldom fire and end the flow. */
static struct span fast_patterns(struct attack *attack, const char *before, const char *after)
{
	text_clear(&attack->text);
	text_print(&attack->text, "%s", before);
	while (attack->text.len < FORGE_MSS) {
		const struct rule *rule =
			&attack->rules->rules[random_below(&attack->seed, (uint32_t)attack->rules->count)];
		if (rule->literal_count < 2)
			continue;
		const struct literal *best = rule->literals;
		for (const struct literal *at = best; at < rule->literals + rule->literal_count; at++)
			if (at->fast_pattern || (!best->fast_pattern && at->len > best->len))
				best = at;
		if (!*after || !memchr(best->bytes, '\n', best->len))
			text_add(&attack->text, (struct span){ best->bytes, best->len });
	}
	text_print(&attack->text, "%s", after);
	return text_span(&attack->text);
}

static void patterns_in_stream(struct attack *attack)
{
	open_raw(attack);
	while (goes_on(attack))
		forge_say(&attack->connection, TO_SERVER, fast_patterns(attack, "", ""), FORGE_MSS);
}

static void patterns_in_body(struct attack *attack)
{
	open_response(attack, SPAN(LONG_RESPONSE));
	while (goes_on(attack))
		forge_say(&attack->connection, TO_CLIENT, fast_patterns(attack, "", ""), FORGE_MSS);
}

static void patterns_in_requests(struct attack *attack)
{
	forge_open(&attack->connection);
	while (goes_on(attack))
		forge_say(&attack->connection, TO_SERVER, fast_patterns(attack, "GET /", " HTTP/1.1\r\n\r\n"),
			  FORGE_MSS);
}

static void patterns_then_trickle(struct attack *attack)
{
	open_response(attack, SPAN(LONG_RESPONSE));
	for (size_t len = 0; len < HEAD_BYTES; len += FORGE_MSS)
		forge_say(&attack->connection, TO_CLIENT, fast_patterns(attack, "", ""), FORGE_MSS);
	say_for_ever(attack, TO_CLIENT, SPAN("a"), 1);
}

static void regex_bait(struct attack *attack)
{
	open_raw(attack);
	say_for_ever(attack, TO_SERVER, SPAN("loop=aaaaaaaaaaaaaaaaaaaa!"), FORGE_MSS);
}

static void content_bait(struct attack *attack)
{
	open_raw(attack);
	say_for_ever(attack, TO_SERVER,
		     SPAN("chain=aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa..."), FORGE_MSS);
}

/* One layer, in gzip members without end: it stays under `http.inflate-ratio`. */
static void compression_bomb(struct attack *attack)
{
	static struct isal_zstream stream;
	uint8_t *zeros = heap_zalloc(BOMB_PIECE, 1);
	isal_deflate_stateless_init(&stream);
	stream.gzip_flag = IGZIP_GZIP;
	stream.next_in = zeros;
	stream.avail_in = BOMB_PIECE;
	stream.next_out = attack->text.bytes;
	stream.avail_out = MAX_TEXT_BYTES;
	REQUIRE(isal_deflate_stateless(&stream) == COMP_OK);
	free(zeros);
	attack->text.len = stream.total_out;
	open_response(attack, SPAN("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n"));
	while (goes_on(attack))
		forge_say(&attack->connection, TO_CLIENT, text_span(&attack->text), FORGE_MSS);
}

const struct worst_case worst_cases[] = {
	{ "endless holes", endless_holes },
	{ "scattered resends", scattered_resends },
	{ "tiny fragments", tiny_fragments },
	{ "colliding keys", colliding_keys },
	{ "one-byte segments, raw", trickled_stream },
	{ "one-byte segments, body", trickled_body },
	{ "one-byte segments, head", trickled_head },
	{ "one-byte chunks", tiny_chunks },
	{ "tiny requests", tiny_requests },
	{ "fast patterns, raw", patterns_in_stream },
	{ "fast patterns, body", patterns_in_body },
	{ "fast patterns, requests", patterns_in_requests },
	{ "fast patterns, then bytes", patterns_then_trickle },
	{ "regex bait", regex_bait },
	{ "content bait", content_bait },
	{ "compression bomb", compression_bomb },
};

const size_t worst_case_count = COUNT_OF(worst_cases);

void worst_case_record(const struct worst_case *worst, const struct rule_list *rules, uint64_t wire_bytes,
		       struct reel *reel)
{
	static struct attack attack;
	attack = (struct attack){ { ATTACKER, { CLIENT_PORT, HTTP_PORT }, .send = reel_add, .user = reel },
				  reel,
				  wire_bytes,
				  rules };
	worst->write(&attack);
}
