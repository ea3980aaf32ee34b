/* What the stages know about one packet. */
#pragma once

#include <assert.h>

#include "base/bytes.h"

enum { MAX_BURST = 32 };

enum direction { TO_SERVER, TO_CLIENT };
enum { ON_TO_SERVER = 1 << TO_SERVER, ON_TO_CLIENT = 1 << TO_CLIENT, ON_BOTH = ON_TO_SERVER | ON_TO_CLIENT };

/* Why a packet was dropped. Each reason has the counter COUNTER_drop_<id>. */
enum drop_reason {
	DROP_none,
#define DROP(id, help) DROP_##id,
#include "base/drops.def"
#undef DROP
	DROP_REASONS
};

enum tcp_flag {
	TCP_FIN = 0x01,
	TCP_SYN = 0x02,
	TCP_RST = 0x04,
	TCP_PSH = 0x08,
	TCP_ACK = 0x10,
	TCP_URG = 0x20,
	TCP_ECE = 0x40,
	TCP_CWR = 0x80,
};

enum packet_flag {
	PACKET_TRANSPORT = 1 << 0,    /* `l4` is a whole TCP, UDP, SCTP or ICMP header */
	PACKET_FRAGMENT = 1 << 1,     /* one piece of a datagram; `payload` is its data */
	PACKET_REBUILT = 1 << 2,      /* a datagram put together from fragments */
	PACKET_TUNNEL = 1 << 3,	      /* carries another packet */
	PACKET_INNER = 1 << 4,	      /* came out of a tunnel */
	PACKET_BAD_CHECKSUM = 1 << 5, /* inspected alone; never enters a stream */
	PACKET_CUT = 1 << 6,	      /* the capture holds less than the wire did */
	PACKET_MALFORMED = 1 << 7,    /* decoding stopped early; counted by reason */
	PACKET_REJECT = 1 << 8,	      /* verdict: tell the sender */
	PACKET_REJECT_PEER = 1 << 9,  /* verdict: tell the receiver */
	PACKET_REWRITTEN = 1 << 10,   /* verdict: bytes were changed, so checksums need mending */
	PACKET_MAPPED = 1 << 11,      /* it lies in a mapped file, and the packets to come lie after it */
	PACKET_MIRRORED = 1 << 12,    /* a copy out of ERSPAN: only a rule or a policy may drop its carrier */
	PACKET_GUESSED = 1 << 13,     /* out of a UDP payload that may only look like a tunnel */
	PACKET_SPARSE = 1 << 14,      /* a card picked it; the segments around it will not come */
	PACKET_FROM_SERVER = 1 << 15, /* so the card suggests, should it open a flow */
};

/* Where a flow is inspected. Any other value is the index of an overflow worker. */
enum { PLACE_HOME = 0, PLACE_SHED = INT8_MAX /* nowhere, and asked again at its next packet */ };

/* How a frame is kept alive past its packet's verdict. */
struct frame_ops {
	void (*hold)(void *frame);
	void (*release)(void *frame);
};

struct packet {
	uint8_t *data; /* contiguous; the offsets below count from here */
	void *frame;   /* the mbuf that owns `data`, or NULL when the bytes last only for this call */
	uint64_t time_us;
	uint32_t len;
	uint32_t payload_len;			/* captured, without link padding */
	uint16_t payload_lost;			/* further payload bytes that a short snap length cut off */
	uint16_t l2, l3, l4, payload;		/* `l2` is 0 unless it came out of a tunnel */
	uint16_t source_port, destination_port; /* host order; 0 without ports */
	uint16_t vlan[2];			/* outer first; 0 for none */
	uint16_t flags;
	uint8_t ip_version; /* 4, 6, or 0 when it is not IP */
	uint8_t ip_proto;
	uint8_t tcp_flags;
	uint8_t ttl;
	uint8_t link;  /* enum link_type of `data` */
	uint8_t port;  /* the side of the wire that it came from: 0 or 1 */
	uint8_t pair;  /* of ports, where there are several */
	uint8_t place; /* verdict: if not 0, uninspected, since its flow was placed elsewhere */
	uint8_t drop;  /* enum drop_reason; a passive run records it and forwards nothing anyway */
	uint8_t event; /* enum packet_event: one that only defragmentation can see */
};

static_assert(sizeof(struct packet) <= 64, "a packet record is one cache line");

/* Among all the ports of the run. */
static inline uint8_t packet_port_index(const struct packet *packet)
{
	return (uint8_t)(2 * packet->pair + packet->port);
}

#define ADDRESS_V4_BASE ((address_t)0xffff << 32)

static inline address_t address_load(const uint8_t *at, unsigned ip_version)
{
	return ip_version == 4 ? ADDRESS_V4_BASE | load_be32(at)
			       : (address_t)load_be64(at) << 64 | load_be64(at + 8);
}

static inline address_t packet_source(const struct packet *packet)
{
	return address_load(packet->data + packet->l3 + (packet->ip_version == 4 ? 12 : 8),
			    packet->ip_version);
}

static inline address_t packet_destination(const struct packet *packet)
{
	return address_load(packet->data + packet->l3 + (packet->ip_version == 4 ? 16 : 24),
			    packet->ip_version);
}

static inline struct span packet_payload(const struct packet *packet)
{
	return (struct span){ packet->data + packet->payload, packet->payload_len };
}

/* Whether these very bytes are all of its payload. `packet` may be NULL. */
static inline bool packet_has_payload_at(const struct packet *packet, struct span bytes)
{
	return packet && bytes.data == packet->data + packet->payload && bytes.len == packet->payload_len;
}

/* Whether it has a whole transport header, and no bad checksum. */
static inline bool packet_is_sound(const struct packet *packet)
{
	return (packet->flags & (PACKET_TRANSPORT | PACKET_BAD_CHECKSUM)) == PACKET_TRANSPORT;
}

/* TCP, with ACK and at most PSH besides. */
static inline bool packet_has_usual_flags(const struct packet *packet)
{
	return (packet->tcp_flags & ~TCP_PSH) == TCP_ACK;
}
