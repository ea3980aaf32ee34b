#include "pipeline/prefetch.h"

#include "pipeline/deferred.h"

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
	if ((!deferred_admit(flow, packet, cold->direction) || packet->tcp_flags & TCP_FIN) &&
	    flow->service && flow->parser) {
		prefetch_all(flow->parser, STATE_BYTES);
		cold->protocol = packet->payload_len ? protocols[flow->service] : NULL;
	}
	if (flow->storage)
		prefetch_all(flow->storage, sizeof *flow->storage);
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
		cold->lacking =
			window_prefetch_end(&sides[cold->direction].window,
					    MAX_PATTERN + (cold->protocol ? cold->flow->deferred : 0));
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
	if (state->pending)
		prefetch(state->pending);
	window_prefetch(&state->bodies[0].window);
}

static NEVER_INLINE void prefetch_colds(const struct engine *engine, struct cold *colds, unsigned count)
{
	const struct settings *settings = engine->settings;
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

void prefetch_burst(const struct engine *engine, const struct packet *packets, unsigned count,
		    struct lookups *lookups)
{
	const struct flow_table *table = engine->flows;
	struct cold colds[MAX_BURST];
	unsigned cold_count = 0;
	for (unsigned i = 0; i < count; i++)
		lookups->hashes[i] = flow_tracks(&packets[i]) ? flow_hash(table, &packets[i]) : 0;
	for (unsigned i = 0; i < count; i++) {
		lookups->flows[i] =
			LIKELY(lookups->hashes[i]) ? flow_prefetch(table, lookups->hashes[i]) : NULL;
		if (!lookups->flows[i] && packets[i].ip_version)
			prefetch_opening(engine->ruleset, &packets[i]);
	}
	for (unsigned i = 0; i < count; i++)
		if (lookups->flows[i] && UNLIKELY(flow_warm(table, lookups->flows[i])))
			colds[cold_count++] = (struct cold){ lookups->flows[i], &packets[i] };
	if (cold_count)
		prefetch_colds(engine, colds, cold_count);
}
