/*
 * With many flows open, each packet would wait for memory half a dozen times in a row: for its bucket, flow,
 * parser, message and windows. A burst is swept once for its buckets and once for its flows. The rest is
 * asked for while earlier packets are inspected, a stage at each.
 *
 * Those may end a flow or its message. So each stage starts from the flow again, and keeps no other pointer.
 */
#include "detect/detector.h"

/* As much of a parser's state or a message as is usually read for each segment. */
enum { STATE_BYTES = 3 * CACHE_LINE };

static inline void prefetch_bytes(const void *start, size_t len)
{
	if (start)
		prefetch_all(start, len);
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

static const struct protocol *protocol_of(const struct cold *cold)
{
	return cold->flow->service && cold->flow->parser ? protocols[cold->flow->service] : NULL;
}

static const struct message *message_of(const struct cold *cold)
{
	const struct protocol *protocol = cold->packet->payload_len ? protocol_of(cold) : NULL;
	return protocol && protocol->open_message
		       ? protocol->open_message(cold->flow->parser, cold->direction)
		       : NULL;
}

static const struct message_state *state_of(const struct cold *cold)
{
	const struct message *message = cold->has_state ? message_of(cold) : NULL;
	return message ? message->state : NULL;
}

static void prefetch_flow(struct cold *cold)
{
	prefetch_all(cold->flow, sizeof *cold->flow);
}

static void prefetch_from_flow(struct cold *cold)
{
	const struct flow *flow = cold->flow;
	cold->direction = flow->port[TO_SERVER] != cold->packet->source_port;
	if ((cold->packet->payload_len || cold->packet->tcp_flags & TCP_FIN) && protocol_of(cold))
		prefetch_all(flow->parser, STATE_BYTES);
	prefetch_bytes(flow->detect, sizeof *flow->detect);
	/* A segment is appended to its own side's window, and its ACK may trim the other's. */
	const struct window *acknowledged = &flow->stream.side[!cold->direction].window;
	if (cold->packet->payload_len)
		window_prefetch(&flow->stream.side[cold->direction].window);
	if (!cold->packet->payload_len || acknowledged->end - acknowledged->start > SELDOM_TRIMMED_BELOW)
		window_prefetch(acknowledged);
}

static void prefetch_from_parser(struct cold *cold)
{
	window_prefetch_ends(
		&cold->flow->stream.side[cold->packet->payload_len ? cold->direction : !cold->direction]
			 .window);
	prefetch_bytes(message_of(cold), STATE_BYTES);
}

static void prefetch_from_message(struct cold *cold)
{
	const struct message *message = message_of(cold);
	if (!message)
		return;
	if (protocol_of(cold)->prefetch)
		protocol_of(cold)->prefetch(message);
	cold->has_state = message->state;
	prefetch_bytes(message->state, sizeof *message->state);
}

static void prefetch_from_state(struct cold *cold)
{
	const struct message_state *state = state_of(cold);
	if (!state)
		return;
	prefetch_bytes(state->watches, CACHE_LINE);
	window_prefetch(&state->bodies[0].window);
}

static void prefetch_from_body(struct cold *cold)
{
	const struct message_state *state = state_of(cold);
	if (state)
		window_prefetch_ends(&state->bodies[0].window);
}

static void (*const stages[])(struct cold *) = { prefetch_flow,	       prefetch_from_flow,
						 prefetch_from_parser, prefetch_from_message,
						 prefetch_from_state,  prefetch_from_body };

void lookahead_start(struct lookahead *ahead, const struct ruleset *ruleset, const struct flow_table *table,
		     const struct packet *packets, unsigned count)
{
	unsigned cold_count = 0;
	uint32_t cold_packets = 0;
	for (unsigned i = 0; i < count; i++)
		ahead->hashes[i] = flow_tracks(&packets[i]) ? flow_hash(table, &packets[i]) : 0;
	for (unsigned i = 0; i < count; i++) {
		ahead->flows[i] = LIKELY(ahead->hashes[i]) ? flow_prefetch(table, ahead->hashes[i]) : NULL;
		if (!ahead->flows[i] && packets[i].ip_version)
			prefetch_opening(ruleset, &packets[i]);
	}
	for (unsigned i = 0; i < count; i++) {
		if (ahead->flows[i] && UNLIKELY(flow_is_cold(table, ahead->flows[i]))) {
			ahead->colds[cold_count++] = (struct cold){ ahead->flows[i], &packets[i] };
			cold_packets |= 1U << i;
		}
	}
	ahead->flows[count] = NULL;
	ahead->cold_packets = cold_packets;
	ahead->cold_count = cold_count;
	ahead->cold_passed = 0;
#pragma GCC unroll 6
	for (unsigned stage = 0; stage < COUNT_OF(stages); stage++)
		for (unsigned i = 0; i < min_u64(cold_count, COUNT_OF(stages) - stage); i++)
			stages[stage](&ahead->colds[i]);
}

NEVER_INLINE void lookahead_pass_cold(struct lookahead *ahead)
{
	const unsigned furthest = ahead->cold_passed++ + COUNT_OF(stages);
#pragma GCC unroll 6
	for (unsigned stage = 0; stage < COUNT_OF(stages); stage++)
		if (furthest - stage < ahead->cold_count)
			stages[stage](&ahead->colds[furthest - stage]);
}
