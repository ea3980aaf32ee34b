/*
 * With many flows open, each packet would wait for memory half a dozen times in a row: for its bucket, flow,
 * parser, message and windows. A burst is swept once for each of these steps, so that its waits overlap.
 */
#include "detect/detector.h"

/* As much of a parser's state or a message as is usually read for each segment. */
enum { STATE_BYTES = 3 * CACHE_LINE };

/* A flow that has been silent for long enough to have left the cache. */
struct cold {
	const struct flow *flow;
	enum direction direction;
	const struct message *message;
	bool has_payload;
};

/* `start` is NULL or lies in the arena, which has room for reading on. */
static inline void prefetch_bytes(const void *start, size_t len)
{
	if (start)
		touch_all(start, len);
}

/* The lookups that are made once for each flow. */
static NEVER_INLINE void prefetch_opening(const struct ruleset *ruleset, const struct packet *packet)
{
	enum transport transport = transport_of(packet->ip_proto);
	address_index_prefetch(&ruleset->addresses, packet_source(packet));
	address_index_prefetch(&ruleset->addresses, packet_destination(packet));
	if (transport == TRANSPORT_OTHER)
		return;
	prefetch(&ruleset->port_group_of[transport][TO_SERVER][packet->source_port]);
	prefetch(&ruleset->port_group_of[transport][TO_CLIENT][packet->destination_port]);
}

static void prefetch_from_flow(const struct cold *cold)
{
	const struct flow *flow = cold->flow;
	if (flow->service)
		prefetch_bytes(flow->parser, min_u64(protocols[flow->service]->state_size, STATE_BYTES));
	prefetch_bytes(flow->detect, sizeof *flow->detect);
	/* A segment is appended to its own side's window, and its ACK may trim the other's. */
	const struct window *acknowledged = &flow->stream.side[!cold->direction].window;
	if (cold->has_payload)
		window_prefetch(&flow->stream.side[cold->direction].window);
	if (!cold->has_payload || acknowledged->end - acknowledged->start > SELDOM_TRIMMED_BELOW)
		window_prefetch(acknowledged);
}

static void prefetch_from_parser(struct cold *cold)
{
	const struct flow *flow = cold->flow;
	window_prefetch_ends(
		&flow->stream.side[cold->has_payload ? cold->direction : !cold->direction].window);
	if (!cold->has_payload)
		return;
	if (flow->service && flow->parser && protocols[flow->service]->open_message)
		cold->message = protocols[flow->service]->open_message(flow->parser, cold->direction);
	prefetch_bytes(cold->message, STATE_BYTES);
}

static void prefetch_messages(const struct cold *colds, unsigned count)
{
	const struct message_state *states[BURST_MOST];
	unsigned with_state = 0;
	for (unsigned i = 0; i < count; i++)
		if (colds[i].message && colds[i].message->state)
			prefetch_bytes(states[with_state++] = colds[i].message->state, sizeof **states);
	for (unsigned i = 0; i < with_state; i++) {
		prefetch_bytes(states[i]->watches, CACHE_LINE);
		window_prefetch(&states[i]->bodies[0].window);
	}
	for (unsigned i = 0; i < with_state; i++)
		window_prefetch_ends(&states[i]->bodies[0].window);
}

void burst_prefetch(const struct ruleset *ruleset, const struct flow_table *table,
		    const struct packet *packets, unsigned count, uint32_t *hashes, struct flow **flows)
{
	struct cold colds[BURST_MOST];
	unsigned cold_count = 0;
	for (unsigned i = 0; i < count; i++)
		hashes[i] = flow_tracks(&packets[i]) ? flow_hash(table, &packets[i]) : 0;
	for (unsigned i = 0; i < count; i++) {
		flows[i] = LIKELY(hashes[i]) ? flow_prefetch(table, hashes[i]) : NULL;
		if (!flows[i] && packets[i].ip_version)
			prefetch_opening(ruleset, &packets[i]);
	}
	for (unsigned i = 0; i < count; i++)
		if (flows[i] && UNLIKELY(flow_is_cold(table, flows[i])))
			colds[cold_count++] =
				(struct cold){ flows[i], flows[i]->port[TO_SERVER] != packets[i].source_port,
					       .has_payload = packets[i].payload_len };
	for (unsigned i = 0; i < cold_count; i++)
		prefetch_from_flow(&colds[i]);
	for (unsigned i = 0; i < cold_count; i++)
		prefetch_from_parser(&colds[i]);
	prefetch_messages(colds, cold_count);
}
