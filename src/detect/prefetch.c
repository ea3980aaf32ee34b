/*
 * With many flows open, each packet would wait for memory half a dozen times in a row: for its bucket, flow,
 * parser, message and windows. A burst is swept once for its buckets and once for its flows. The rest is
 * asked for while earlier packets are inspected, a stage at each.
 *
 * Those may end a flow or its message, so a flow that they have touched gets no further stage.
 */
#include "detect/detector.h"

/* As much of a parser's state or a message as is usually read for each segment. */
enum { STATE_BYTES = 3 * CACHE_LINE };
/* A full frame. Where packets lie further apart, those between are another worker's. */
enum { LASTING_SHARE_MOST = 13 * LASTING_STEP };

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

static inline void prefetch_flow(struct cold *cold)
{
	prefetch_all(cold->flow, sizeof *cold->flow);
}

static inline void prefetch_from_flow(struct cold *cold)
{
	const struct flow *flow = cold->flow;
	const struct packet *packet = cold->packet;
	cold->direction = flow->port[TO_SERVER] != packet->source_port;
	if ((packet->payload_len || packet->tcp_flags & TCP_FIN) && flow->service && flow->parser) {
		prefetch_all(flow->parser, STATE_BYTES);
		cold->protocol = packet->payload_len ? protocols[flow->service] : NULL;
	}
	if (flow->detect)
		prefetch_all(flow->detect, sizeof *flow->detect);
	/* A segment is appended to its own side's window, and its ACK may trim the other's. */
	const struct window *acknowledged = &flow->stream.side[!cold->direction].window;
	cold->window = packet->payload_len ? &flow->stream.side[cold->direction].window : acknowledged;
	window_prefetch(cold->window);
	if (acknowledged->end - acknowledged->start > SELDOM_TRIMMED_BELOW)
		window_prefetch(acknowledged);
}

static inline void prefetch_from_parser(struct cold *cold)
{
	window_prefetch_ends(cold->window);
	if (cold->protocol && cold->protocol->open_message)
		cold->message = cold->protocol->open_message(cold->flow->parser, cold->direction);
	if (cold->message)
		prefetch_all(cold->message, STATE_BYTES);
}

static inline void prefetch_from_message(struct cold *cold)
{
	if (!cold->message)
		return;
	if (cold->protocol->prefetch)
		cold->protocol->prefetch(cold->message);
	cold->state = cold->message->state;
	if (cold->state)
		prefetch_all(cold->state, sizeof *cold->state);
}

static inline void prefetch_from_state(struct cold *cold)
{
	if (!cold->state)
		return;
	if (cold->state->watches)
		prefetch(cold->state->watches);
	window_prefetch(&cold->state->bodies[0].window);
}

static inline void prefetch_from_body(struct cold *cold)
{
	if (cold->state)
		window_prefetch_ends(&cold->state->bodies[0].window);
}

static void (*const stages[])(struct cold *) = { prefetch_flow,	       prefetch_from_flow,
						 prefetch_from_parser, prefetch_from_message,
						 prefetch_from_state,  prefetch_from_body };

static ALWAYS_INLINE void find_flows(struct lookahead *ahead, const struct ruleset *ruleset,
				     const struct flow_table *table, const struct packet *packets,
				     unsigned count)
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
		struct flow *flow = ahead->flows[i];
		if (flow && UNLIKELY(flow_warm(table, flow))) {
			ahead->colds[cold_count++] = (struct cold){ flow, &packets[i], flow->last_lookup };
			cold_packets |= 1U << i;
		}
	}
	ahead->flows[count] = NULL;
	ahead->cold_packets = cold_packets;
	ahead->cold_count = cold_count;
	ahead->cold_passed = 0;
}

/*
 * Asking for a later burst's bytes while this one is inspected spreads the wait for memory. Each packet asks
 * for as many, so that the loop's end is predicted.
 */
static void share_out_lasting(struct lookahead *ahead, const struct packet *packets, unsigned count)
{
	const struct packet *last = &packets[count - 1];
	const uintptr_t first = (uintptr_t)packets->data;
	ahead->lasting = first + LASTING_AHEAD;
	ahead->lasting_share = 0;
	if (packets->frame != FRAME_LASTING || last->frame != FRAME_LASTING)
		return;
	const unsigned len = (unsigned)min_u64((uintptr_t)last->data + last->len - first, LASTING_AHEAD);
	ahead->lasting_share = min_u64((len / count / LASTING_STEP + 1) * LASTING_STEP, LASTING_SHARE_MOST);
}

void lookahead_start(struct lookahead *ahead, const struct ruleset *ruleset, const struct flow_table *table,
		     const struct packet *packets, unsigned count, bool at_once)
{
	share_out_lasting(ahead, packets, count);
	find_flows(ahead, ruleset, table, packets, count);
#pragma GCC unroll 6
	for (unsigned stage = 0; stage < COUNT_OF(stages); stage++)
		for (unsigned i = 0; i < ahead->cold_count && (at_once || i < COUNT_OF(stages) - stage); i++)
			stages[stage](&ahead->colds[i]);
}

NEVER_INLINE void lookahead_pass_cold(struct lookahead *ahead)
{
	const unsigned furthest = ahead->cold_passed++ + COUNT_OF(stages);
#pragma GCC unroll 6
	for (unsigned stage = 0; stage < COUNT_OF(stages); stage++) {
		if (furthest - stage >= ahead->cold_count)
			continue;
		struct cold *cold = &ahead->colds[furthest - stage];
		if (!stage || flow_is_untouched(cold->flow, cold->last_lookup))
			stages[stage](cold);
	}
}
