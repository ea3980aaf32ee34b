/*
 * The `rate` node. Each service or source has a gauge, which counts what is offered in each second. A spike
 * begins when that passes the allowance, and ends with a second that stays within it. During a spike the node
 * matches new flows once half the allowance has passed, and at the full allowance also the flows that have
 * taken more than an equal share.
 *
 * A service's flows are spread over the workers, so they share the gauges, without locks. Counts are exact
 * but for the packets that race with the turn of a second.
 */
#include <stdatomic.h>

#include "base/hash.h"
#include "base/heap.h"
#include "policy/graph.h"

#define UNITS "packets bytes flows"
enum unit { UNIT_PACKETS, UNIT_BYTES, UNIT_FLOWS };

#define SCOPES "all service source"
enum scope { SCOPE_ALL, SCOPE_SERVICE, SCOPE_SOURCE };

enum { BUCKET_GAUGES = 4, KEYS_DEFAULT = 16384, MAX_KEYS = 1 << 24 };
enum { LEARN_DEFAULT_S = 60, MAX_LEARN_S = 86400, MAX_FACTOR = 1000 };
enum { FLOOR_DEFAULT = 100, FLOOR_BYTES_DEFAULT = 100000, BASELINE_SCALE = 1 << 16 };

#define MAX_AMOUNT (INT64_C(1) << 37)
#define NO_LIMIT INT64_MAX

struct gauge {
	_Atomic uint64_t key; /* 0 while it is free */
	_Atomic uint64_t offered, passed, allowance;
	_Atomic uint64_t baseline; /* times BASELINE_SCALE */
	_Atomic uint32_t second, seconds_learned;
	_Atomic uint32_t flows, flows_before; /* that sent in this second, and in the last */
	atomic_bool in_spike;
};

struct rate {
	int unit, scope;
	int64_t limit, factor, floor, learn_s, keys;
	struct hash_key secret;
	struct gauge *gauges;
};

static const struct rule spike_rules[] = {
#define SPIKE_RULE(unit, words)                                                                              \
	[unit] = { .action = ACTION_ALERT,                                                                   \
		   .gid = GID_RATE,                                                                          \
		   .sid = 1 + (unit),                                                                        \
		   .rev = 1,                                                                                 \
		   .priority = 2,                                                                            \
		   .message = (words),                                                                       \
		   .category = "Detection of a Denial of Service Attack",                                    \
		   .text = "" }
	SPIKE_RULE(UNIT_PACKETS, "too many packets a second"),
	SPIKE_RULE(UNIT_BYTES, "too many bytes a second"),
	SPIKE_RULE(UNIT_FLOWS, "too many new flows a second"),
#undef SPIKE_RULE
};

static bool read_numbers(struct rate *rate, struct document *document, const yaml_node_t *mapping)
{
	const struct {
		const char *key;
		int64_t *number, preset, least, most;
	} numbers[] = {
		{ "limit", &rate->limit, NO_LIMIT, 1, MAX_AMOUNT },
		{ "baseline", &rate->factor, 0, 2, MAX_FACTOR },
		{ "floor", &rate->floor, rate->unit == UNIT_BYTES ? FLOOR_BYTES_DEFAULT : FLOOR_DEFAULT, 1,
		  MAX_AMOUNT },
		{ "learn", &rate->learn_s, LEARN_DEFAULT_S, 1, MAX_LEARN_S },
		{ "keys", &rate->keys, rate->scope == SCOPE_ALL ? BUCKET_GAUGES : KEYS_DEFAULT, BUCKET_GAUGES,
		  MAX_KEYS },
	};
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		*numbers[i].number = numbers[i].preset;
		if (!document_number(document, document_member(document, mapping, numbers[i].key),
				     numbers[i].least, numbers[i].most, numbers[i].number))
			return false;
	}
	return rate->limit != NO_LIMIT || rate->factor ||
	       document_refuse(document, mapping, "`rate` needs a `limit`, a `baseline` or both");
}

static bool parse(struct node *node, struct document *document, yaml_node_t *value, yaml_node_t *variables)
{
	struct rate *rate = node->data = heap_zalloc(1, sizeof *rate);
	if (!document_has_only(document, value, "count per limit baseline floor learn keys") ||
	    !document_choice(document, document_member(document, value, "count"), UNITS, &rate->unit) ||
	    !document_choice(document, document_member(document, value, "per"), SCOPES, &rate->scope) ||
	    !read_numbers(rate, document, value))
		return false;
	hash_key_init(&rate->secret);
	rate->gauges = heap_zalloc((size_t)rate->keys, sizeof *rate->gauges);
	return true;
}

static void destroy(void *data)
{
	free(((struct rate *)data)->gauges);
	free(data);
}

#define PUT(place, value) atomic_store_explicit(&(place), value, memory_order_relaxed)
#define ADD(place, amount) (atomic_fetch_add_explicit(&(place), amount, memory_order_relaxed) + (amount))

/* A reply counts towards its flow's service and client. */
static uint64_t key_of(const struct rate *rate, const struct visit *visit)
{
	const struct flow *flow = visit->flow;
	const struct packet *packet = visit->packet;
	address_t key[2] = { 0 };
	if (rate->scope == SCOPE_SOURCE) {
		key[0] = flow ? flow->address[TO_SERVER] : packet_source(packet);
	} else if (rate->scope == SCOPE_SERVICE) {
		key[0] = flow ? flow->address[TO_CLIENT] : packet_destination(packet);
		key[1] = (uint32_t)packet->ip_proto << 16 |
			 (flow ? flow->port[TO_CLIENT] : packet->destination_port);
	}
	return max_u64(hash_bytes(&rate->secret, key, sizeof key), 1);
}

static void start_second(const struct rate *rate, struct gauge *gauge)
{
	uint64_t allowance = (uint64_t)rate->limit;
	if (rate->factor && gauge->seconds_learned == rate->learn_s)
		allowance = min_u64(allowance,
				    max_u64((uint64_t)rate->floor,
					    (uint64_t)rate->factor * gauge->baseline / BASELINE_SCALE));
	PUT(gauge->allowance, allowance);
	PUT(gauge->offered, 0);
	PUT(gauge->passed, 0);
	PUT(gauge->flows, 0);
}

/* The idlest, and then the lightest, gives way: a flood of new sources cannot push out a heavy one. */
static bool matters_less(const struct gauge *a, const struct gauge *b)
{
	if (a->in_spike != b->in_spike && a->second + 1 >= b->second && b->second + 1 >= a->second)
		return b->in_spike;
	return a->second != b->second ? a->second < b->second : a->offered < b->offered;
}

static struct gauge *gauge_for(const struct rate *rate, const struct visit *visit, uint32_t second)
{
	uint64_t key = key_of(rate, visit);
	struct gauge *bucket = rate->gauges + key % (uint64_t)(rate->keys / BUCKET_GAUGES) * BUCKET_GAUGES;
	struct gauge *spare = bucket;
	for (struct gauge *gauge = bucket; gauge < bucket + BUCKET_GAUGES; gauge++) {
		if (gauge->key == key)
			return gauge;
		if (matters_less(gauge, spare))
			spare = gauge;
	}
	uint64_t evicted = atomic_exchange(&spare->key, key);
	if (evicted == key)
		return spare;
	if (evicted && spare->second + 1 >= second)
		COUNT(visit->worker->counters, policy_rate_evicted);
	PUT(spare->second, second);
	PUT(spare->seconds_learned, 0);
	PUT(spare->baseline, 0);
	PUT(spare->flows_before, 0);
	PUT(spare->in_spike, false);
	start_second(rate, spare);
	return spare;
}

/* The mean of the seconds that had traffic, moving over `learn` of them. A spike teaches it nothing. */
static void learn(const struct rate *rate, struct gauge *gauge)
{
	uint32_t seconds = (uint32_t)min_u64(gauge->seconds_learned + 1, (uint64_t)rate->learn_s);
	int64_t sample = (int64_t)min_u64(gauge->offered, MAX_AMOUNT) * BASELINE_SCALE;
	int64_t baseline = (int64_t)gauge->baseline;
	PUT(gauge->baseline, (uint64_t)(baseline + (sample - baseline) / seconds));
	PUT(gauge->seconds_learned, seconds);
}

/* Packets from the ring or from another worker may be a little late, and count towards the newer second. */
static void keep_time(const struct rate *rate, struct gauge *gauge, uint32_t second)
{
	uint32_t last = gauge->second;
	if (second == last || second + 1 == last ||
	    !atomic_compare_exchange_strong(&gauge->second, &last, second))
		return;
	bool was_over = gauge->offered > gauge->allowance, follows = second == last + 1;
	if (!was_over)
		learn(rate, gauge);
	PUT(gauge->in_spike, was_over && follows);
	PUT(gauge->flows_before, follows ? gauge->flows : 0);
	start_second(rate, gauge);
}

static void report_spike(const struct node *node, const struct visit *visit, uint64_t allowance)
{
	const struct rate *rate = node->data;
	const struct walker_config *worker = visit->worker;
	uint64_t room[8];
	struct record record = { (uint8_t *)room, .room = sizeof room };
	record_number(&record, "rate.allowance", allowance);
	struct event event = {
		.type = EVENT_ALERT,
		.verdict = node->next[ON_MATCH] != NEXT_DROP ? EVENT_ALLOWED
			   : worker->is_inline		     ? EVENT_BLOCKED
							     : EVENT_WOULD_BLOCK,
		.rule = &spike_rules[rate->unit],
		.node = node->id,
		.time_us = visit->packet->time_us,
		.packet = visit->packet,
		.flow = visit->flow,
		.direction = visit->flow ? flow_direction(visit->flow, visit->packet) : TO_SERVER,
		.transaction = { record_span(&record) },
	};
	COUNT(worker->counters, policy_spikes);
	COUNT(worker->counters, detect_alert);
	worker->events->emit(worker->events, &event);
}

static bool sheds(const struct rate *rate, const struct gauge *gauge, const struct visit *visit,
		  uint64_t amount)
{
	uint64_t passed = gauge->passed + amount, allowance = gauge->allowance;
	if (rate->unit == UNIT_FLOWS)
		return passed > allowance;
	if (visit->is_new)
		return passed > allowance / 2;
	uint64_t flows = max_u64(max_u64(gauge->flows, gauge->flows_before), 1);
	uint64_t taken = rate->unit == UNIT_BYTES ? visit->meter.bytes : visit->meter.packets;
	return passed > allowance && taken > allowance / flows;
}

static bool test(const struct node *node, const struct visit *visit)
{
	const struct rate *rate = node->data;
	/* A datagram counts once, when it is whole. */
	if (visit->packet->flags & PACKET_FRAGMENT || (rate->unit == UNIT_FLOWS && !visit->is_new))
		return false;
	uint32_t second = (uint32_t)(visit->packet->time_us / US_PER_S);
	uint64_t amount = rate->unit == UNIT_BYTES ? visit->packet->len : 1;
	struct gauge *gauge = gauge_for(rate, visit, second);
	keep_time(rate, gauge, second);
	if (ADD(gauge->offered, amount) > gauge->allowance && !gauge->in_spike &&
	    !atomic_exchange(&gauge->in_spike, true))
		report_spike(node, visit, gauge->allowance);
	if (gauge->in_spike && sheds(rate, gauge, visit, amount))
		return true;
	(void)ADD(gauge->passed, amount);
	if (visit->meter.packets == 1)
		(void)ADD(gauge->flows, 1);
	return false;
}

const struct node_kind rate_kind = { .key = "rate", .parse = parse, .destroy = destroy, .test = test };
