/*
 * With many flows open, each packet would wait for memory half a dozen times in a row: for its bucket, flow,
 * parser, message and windows. So a burst is swept once for each of these, and the waits of a sweep overlap.
 * Asking between packets instead is slower: a prefetch holds up what follows until its page is looked up.
 */
#include "detect/arrears.h"

/* As much of a parser's state or a message as is usually read for each segment. */
enum { STATE_BYTES = 3 * CACHE_LINE };

/* A flow that has been silent for long enough to have left the cache, and what the sweeps have found. */
struct cold {
	const struct flow *flow;
	const struct packet *packet;
	enum direction direction;
	const struct protocol *protocol;
	const struct message *message;
	size_t lacking; /* of the window's last bytes */
};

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

static inline void prefetch_from_flow(struct cold *cold, const struct settings *settings)
{
	const struct flow *flow = cold->flow;
	const struct packet *packet = cold->packet;
	cold->direction = flow->port[TO_SERVER] != packet->source_port;
	if ((!arrears_admit(flow, packet, cold->direction) || packet->tcp_flags & TCP_FIN) && flow->service &&
	    flow->parser) {
		prefetch_all(flow->parser, STATE_BYTES);
		cold->protocol = packet->payload_len ? protocols[flow->service] : NULL;
	}
	if (flow->detect)
		prefetch_all(flow->detect, sizeof *flow->detect);
	/* A segment is appended to its own side's window, and its ACK may trim the other's. */
	const struct stream_side *acknowledged = &flow->stream.side[!cold->direction];
	if (packet->payload_len)
		window_prefetch(&flow->stream.side[cold->direction].window);
	if (stream_keeps_for_ack(acknowledged, settings))
		window_prefetch(&acknowledged->window);
}

static inline void prefetch_from_parser(struct cold *cold, const struct settings *settings)
{
	const struct stream_side *sides = cold->flow->stream.side;
	if (cold->packet->payload_len) {
		cold->lacking = window_prefetch_end(&sides[cold->direction].window,
						    MAX_PATTERN + (cold->protocol ? cold->flow->arrears : 0));
		window_prefetch_start(&sides[cold->direction].window, settings->stream_window);
	}
	if (stream_keeps_for_ack(&sides[!cold->direction], settings))
		window_prefetch_start(&sides[!cold->direction].window, settings->stream_window);
	if (cold->protocol && cold->protocol->next_message)
		cold->message = cold->protocol->next_message(cold->flow->parser, cold->direction);
	if (cold->message)
		prefetch_all(cold->message, STATE_BYTES);
}

static inline void prefetch_from_message(const struct cold *cold)
{
	if (cold->protocol->prefetch)
		cold->protocol->prefetch(cold->flow->parser, cold->direction, cold->packet->payload_len);
	if (cold->message->state)
		prefetch_all(cold->message->state, offsetof(struct message_state, bodies[2]));
}

static inline void prefetch_from_state(const struct message_state *state)
{
	if (state->watches)
		prefetch(state->watches);
	window_prefetch(&state->bodies[0].window);
}

static NEVER_INLINE void prefetch_colds(const struct detector *detector, struct cold *colds, unsigned count)
{
	const struct settings *settings = detector->settings;
	const struct cold *parsed[MAX_BURST];
	const struct message_state *states[MAX_BURST];
	unsigned parsed_count = 0, state_count = 0;
	for (unsigned i = 0; i < count; i++)
		prefetch_from_flow(&colds[i], settings);
	for (unsigned i = 0; i < count; i++) {
		prefetch_from_parser(&colds[i], settings);
		parsed[parsed_count] = &colds[i];
		parsed_count += colds[i].message != NULL;
	}
	for (unsigned i = 0; i < count; i++)
		if (colds[i].lacking)
			window_prefetch_earlier(&colds[i].flow->stream.side[colds[i].direction].window,
						colds[i].lacking);
	for (unsigned i = 0; i < parsed_count; i++) {
		prefetch_from_message(parsed[i]);
		states[state_count] = parsed[i]->message->state;
		state_count += states[state_count] != NULL;
	}
	for (unsigned i = 0; i < state_count; i++)
		prefetch_from_state(states[i]);
	for (unsigned i = 0; i < state_count; i++)
		window_prefetch_start(&states[i]->bodies[0].window, settings->body_window + BODY_SLACK);
}

void lookahead_start(struct lookahead *ahead, const struct detector *detector, const struct packet *packets,
		     unsigned count)
{
	const struct flow_table *table = detector->flows;
	struct cold colds[MAX_BURST];
	unsigned cold_count = 0;
	for (unsigned i = 0; i < count; i++)
		ahead->hashes[i] = flow_tracks(&packets[i]) ? flow_hash(table, &packets[i]) : 0;
	for (unsigned i = 0; i < count; i++) {
		ahead->flows[i] = LIKELY(ahead->hashes[i]) ? flow_prefetch(table, ahead->hashes[i]) : NULL;
		if (!ahead->flows[i] && packets[i].ip_version)
			prefetch_opening(detector->ruleset, &packets[i]);
	}
	for (unsigned i = 0; i < count; i++)
		if (ahead->flows[i] && UNLIKELY(flow_warm(table, ahead->flows[i])))
			colds[cold_count++] = (struct cold){ ahead->flows[i], &packets[i] };
	if (cold_count)
		prefetch_colds(detector, colds, cold_count);
}
