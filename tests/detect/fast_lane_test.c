/* The fast lane against `detect.matcher=none`, under which every packet goes through inspection. */
#include <netinet/in.h>

#include "compile/ruleset.h"
#include "detect/rig.h"

enum { SEEDS = 300, MAX_RECORD = 3000, HEADER_LEN = 5, RANDOM_LEN = 32 };
enum { MARKER_SID = 1, HEADER_SID, DATAGRAM_SID };

static const char *const rule_sets[] = {
	"alert tcp any any -> any any (content:\"marker\"; sid:1;)\n"
	"alert udp any any -> any any (content:\"marker\"; sid:3;)\n",
	"drop tcp any any -> any any (content:\"marker\"; sid:1;)\n"
	"alert tcp any any -> any any (flow:to_client; flags:A; ttl:64; sid:2;)\n"
	"drop udp any any -> any 443 (content:\"marker\"; depth:900; sid:3;)\n",
};

struct twins {
	struct rig *rigs[2];
	uint64_t seed;
};

static void send_both(struct twins *twins, enum direction direction, struct span bytes, size_t size)
{
	for (size_t i = 0; i < COUNT_OF(twins->rigs); i++)
		rig_send(twins->rigs[i], direction, bytes, size);
}

static void connect_both(struct twins *twins, uint8_t ip_proto, uint16_t port)
{
	for (size_t i = 0; i < COUNT_OF(twins->rigs); i++)
		rig_connect(twins->rigs[i], ip_proto, port);
}

static void fill(struct twins *twins, uint8_t *bytes, size_t len)
{
	const struct span marker = SPAN("marker");
	for (size_t i = 0; i < len; i++)
		bytes[i] = (uint8_t)random_below(&twins->seed, 256);
	if (len > marker.len && !random_below(&twins->seed, 3))
		memcpy(bytes + len - marker.len, marker.data, marker.len);
}

static void say_hello(struct twins *twins, enum direction direction)
{
	const struct span end = direction == TO_SERVER ? SPAN("\0\0\2\x13\x01\1\0") : SPAN("\0\x13\x01\0");
	const uint8_t len = (uint8_t)(2 + RANDOM_LEN + end.len);
	uint8_t hello[64] = { 22, 3, 3, 0, len + 4, 1 + direction, 0, 0, len, 3, 3 };
	memcpy(hello + HEADER_LEN + 6 + RANDOM_LEN, end.data, end.len);
	send_both(twins, direction, (struct span){ hello, HEADER_LEN + 4 + len }, sizeof hello);
}

/* A few records at once. Now and then one is of another type, or is no record at all. */
static void send_records(struct twins *twins)
{
	uint8_t bytes[3 * (HEADER_LEN + MAX_RECORD)];
	size_t len = 0;
	for (unsigned records = 1 + random_below(&twins->seed, 3); records--;) {
		const unsigned body =
			random_below(&twins->seed, random_below(&twins->seed, 2) ? MAX_RECORD : 20);
		uint8_t header[HEADER_LEN] = { 23, 3, 3, body >> 8, (uint8_t)body };
		if (!random_below(&twins->seed, 12))
			header[random_below(&twins->seed, 4)] = random_below(&twins->seed, 2) ? 21 : 'x';
		memcpy(bytes + len, header, sizeof header);
		fill(twins, bytes + len + HEADER_LEN, body);
		len += HEADER_LEN + body;
	}
	send_both(twins, random_below(&twins->seed, 2), (struct span){ bytes, len },
		  1 + random_below(&twins->seed, random_below(&twins->seed, 4) ? 1460 : 8));
}

static void send_datagram(struct twins *twins)
{
	uint8_t bytes[1200];
	const size_t len = 30 + random_below(&twins->seed, sizeof bytes - 30);
	fill(twins, bytes, len);
	bytes[0] = random_below(&twins->seed, 8) ? 0x40 : 0xc0;
	send_both(twins, random_below(&twins->seed, 2), (struct span){ bytes, len }, len);
}

static void converse(struct twins *twins)
{
	connect_both(twins, IPPROTO_TCP, 443);
	say_hello(twins, TO_SERVER);
	say_hello(twins, TO_CLIENT);
	for (unsigned i = 0; i < 6; i++)
		send_records(twins);
	connect_both(twins, IPPROTO_UDP, random_below(&twins->seed, 2) ? 443 : 4000);
	for (unsigned i = 0; i < 12; i++)
		send_datagram(twins);
}

static void assert_alike(const struct rig *fast, const struct rig *plain)
{
	static const enum counter counters[] = { COUNTER_detect_encrypted_bytes, COUNTER_detect_raw_bytes,
						 COUNTER_protocol_malformed, COUNTER_funnel_scanned };
	assert_memory_equal(fast->alerts, plain->alerts, sizeof fast->alerts);
	assert_int_equal(fast->dropped, plain->dropped);
	for (size_t i = 0; i < COUNT_OF(counters); i++)
		assert_int_equal(fast->counters.value[counters[i]], plain->counters.value[counters[i]]);
}

static void it_changes_no_alert_drop_or_count(void **state)
{
	for (size_t set = 0; set < COUNT_OF(rule_sets); set++) {
		struct settings unfiltered = settings_default;
		unfiltered.matcher = MATCHER_NONE;
		struct twins twins = { { rig_create(rule_sets[set], &settings_default),
					 rig_create(rule_sets[set], &unfiltered) } };
		const struct rig *fast = twins.rigs[0];
		for (uint64_t seed = 0; seed < SEEDS; seed++) {
			twins.seed = seed;
			converse(&twins);
			assert_alike(fast, twins.rigs[1]);
		}
		assert_true(fast->counters.value[COUNTER_detect_encrypted_bytes] > SEEDS * 1000ULL);
		assert_true(fast->alerts[MARKER_SID] > SEEDS / 10 && fast->alerts[DATAGRAM_SID] > SEEDS / 10);
		assert_true(!set || fast->alerts[HEADER_SID] > SEEDS);
		rig_destroy(twins.rigs[0]);
		rig_destroy(twins.rigs[1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(it_changes_no_alert_drop_or_count) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
