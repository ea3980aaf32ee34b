/* A packet's headers as bytes. Each is empty, with no data, if the packet lacks it. */
#pragma once

#include <netinet/in.h>

#include "decode/packet.h"

enum { MIN_IPV4_HEADER = 20, IPV6_HEADER_BYTES = 40, MIN_TCP_HEADER = 20, ICMP_HEADER_BYTES = 8 };

static inline struct span header_ipv4(const struct packet *packet)
{
	const uint8_t *header = packet->data + packet->l3;
	return packet->ip_version == 4 ? (struct span){ header, (size_t)(header[0] & 0x0f) * 4 }
				       : (struct span){ 0 };
}

/* With its extension headers. */
static inline struct span header_ipv6(const struct packet *packet)
{
	size_t end = packet->flags & PACKET_TRANSPORT ? packet->l4 : packet->payload;
	size_t len = max_u64(end, packet->l3 + IPV6_HEADER_BYTES) - packet->l3;
	return packet->ip_version == 6 ? (struct span){ packet->data + packet->l3, len } : (struct span){ 0 };
}

static inline struct span header_transport(const struct packet *packet, uint8_t ip_proto)
{
	if (!(packet->flags & PACKET_TRANSPORT) || packet->ip_proto != ip_proto)
		return (struct span){ 0 };
	return (struct span){ packet->data + packet->l4, packet->payload - packet->l4 };
}

static inline struct span header_icmp(const struct packet *packet)
{
	return header_transport(packet, packet->ip_version == 4 ? IPPROTO_ICMP : IPPROTO_ICMPV6);
}

/* The IPv4 or TCP option of this kind, from its kind byte on. Both lists have one layout (RFC 791, RFC 9293).
 */
static inline struct span header_option(struct span header, size_t fixed_len, uint8_t kind)
{
	enum { OPTION_END, OPTION_PADDING };
	if (!span_take(&header, fixed_len))
		return (struct span){ 0 };
	while (header.len) {
		uint8_t found = header.data[0];
		size_t len = found <= OPTION_PADDING		    ? 1
			     : header.len > 1 && header.data[1] > 1 ? header.data[1]
								    : 0;
		const uint8_t *option = len ? span_take(&header, len) : NULL;
		if (option && found == kind)
			return (struct span){ option, len };
		if (!option || found == OPTION_END)
			break;
	}
	return (struct span){ 0 };
}
