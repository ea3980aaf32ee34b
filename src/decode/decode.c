/* The way in: a shortcut for the frame that most traffic is, and the general decoder for the rest. */
#include "decode/layers.h"

NEVER_INLINE void decode_general(const struct decoder *decoder, struct packet *packet)
{
	struct walk walk = { .decoder = decoder, .packet = packet, .rest = { packet->data, packet->len } };
	link_decode(&walk, link_enter(&walk));
}

enum { L3 = ETHERNET_BYTES, L4 = L3 + IPV4_BYTES };

/* Where the payload starts, or 0 if the header is not plain or does not fit before `end`. */
static ALWAYS_INLINE size_t plain_payload(const struct packet *packet, size_t end)
{
	const uint8_t *header = packet->data + L4;
	switch (packet->data[L3 + IPV4_PROTOCOL]) {
	case IPPROTO_TCP:
		return end >= L4 + TCP_BYTES && tcp_header_len(header) >= TCP_BYTES &&
				       L4 + tcp_header_len(header) <= end
			       ? L4 + tcp_header_len(header)
			       : 0;
	case IPPROTO_UDP:
		return L4 + (size_t)load_be16(header + UDP_LENGTH) == end ? L4 + UDP_BYTES : 0;
	default:
		return 0;
	}
}

/* Untagged Ethernet, IPv4 with no options or fragmentation, and TCP or UDP, all whole. */
static ALWAYS_INLINE bool decode_plain(const struct decoder *decoder, struct packet *packet)
{
	if (packet->link != LINK_ETHERNET || packet->len < L4 + UDP_BYTES)
		return false;
	const uint8_t *ip = packet->data + L3;
	const uint8_t *header = packet->data + L4;
	size_t end = L3 + load_be16(ip + IPV4_LENGTH);
	if (load_be16(packet->data + ETHERNET_TYPE) != ETHER_IPV4 || ip[0] != IPV4_PLAIN ||
	    load_be16(ip + IPV4_FRAGMENT) & (IPV4_MORE | IPV4_OFFSET) || end < L4 + UDP_BYTES ||
	    end > packet->len)
		return false;
	size_t payload = plain_payload(packet, end);
	if (!payload)
		return false;

	packet->payload_len = end - payload;
	packet->l3 = L3;
	packet->l4 = L4;
	packet->payload = payload;
	packet->source_port = load_be16(header);
	packet->destination_port = load_be16(header + 2);
	packet->flags |= PACKET_TRANSPORT;
	packet->ip_version = 4;
	packet->ip_proto = ip[IPV4_PROTOCOL];
	packet->tcp_flags = packet->ip_proto == IPPROTO_TCP ? header[TCP_FLAGS] : 0;
	packet->ttl = ip[IPV4_TTL];
	if (packet->ip_proto == IPPROTO_UDP &&
	    UNLIKELY(tunnel_recognise(&(struct walk){ decoder, packet, packet_payload(packet) })))
		packet->flags |= PACKET_TUNNEL;
	return true;
}

ALWAYS_INLINE void decode_packet(const struct decoder *decoder, struct packet *packet)
{
	if (LIKELY(decode_plain(decoder, packet)))
		COUNT(decoder->counters, decode_ipv4);
	else
		decode_general(decoder, packet);
}
