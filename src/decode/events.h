/*
 * Decoder and stream events: oddities in a packet's headers, or in its place in a TCP connection. Each is one
 * row of decode/events.def or stream/events.def, which gives its name in rules, its counter and its `anomaly`
 * record.
 *
 * Decoding and reassembly do not look for them. A separate audit does, and only when a rule, log or setting
 * asks.
 */
#pragma once

#include "base/counters.h"
#include "base/settings.h"
#include "decode/packet.h"

enum packet_event {
	PACKET_EVENT_none,
#define PACKET_EVENT(id, layer, prefix, name, help) PACKET_EVENT_##id,
#include "base/all_packet_events.def"
#undef PACKET_EVENT
	PACKET_EVENTS
};

static_assert(PACKET_EVENTS <= UINT8_MAX + 1, "tables and the packet record hold an event in one byte");

/* Which audits are asked for. */
enum { AUDIT_DECODER = 1 << 0, AUDIT_STREAM = 1 << 1 };

struct packet_event_info {
	const char *name; /* "decoder.ipv4.trunc_pkt" */
	enum counter counter;
};

extern const struct packet_event_info packet_event_table[PACKET_EVENTS];

/* The one of AUDIT_DECODER and AUDIT_STREAM that raises it. */
unsigned packet_event_audit(enum packet_event event);

/* Those of one packet. Starts zeroed. */
struct packet_events {
	uint64_t bits[(PACKET_EVENTS + 63) / 64];
};

/* Returns false, so that a check can `return RAISE(...)`. PACKET_EVENT_none raises nothing. */
static inline bool packet_events_add(struct packet_events *events, enum packet_event event)
{
	events->bits[event / 64] |= event ? BIT(event % 64) : 0;
	return false;
}

#define RAISE(events, id) packet_events_add(events, PACKET_EVENT_##id)

static inline bool packet_events_has(const struct packet_events *events, enum packet_event event)
{
	return events->bits[event / 64] & BIT(event % 64);
}

/* Removes and returns the first, or PACKET_EVENT_none. */
static inline enum packet_event packet_events_take(struct packet_events *events)
{
	for (size_t word = 0; word < COUNT_OF(events->bits); word++) {
		const uint64_t bits = events->bits[word];
		events->bits[word] &= bits - 1;
		if (bits)
			return word * 64 + __builtin_ctzll(bits);
	}
	return PACKET_EVENT_none;
}

/* Adds the decoder events of a decoded packet, even of one that is malformed or not IP. Changes nothing. */
void decode_audit(const struct settings *settings, const struct packet *packet, struct packet_events *events);
