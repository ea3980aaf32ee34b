/* The way in: a shortcut for the frame that most traffic is, and the general decoder for the rest. */
#include "decode/decode.h"
#include "decode/layers.h"

NEVER_INLINE void decode_general(const struct decoder *decoder, struct packet *packet)
{
	struct walk walk = { .decoder = decoder, .packet = packet, .rest = { packet->data, packet->len } };
	link_decode(&walk, link_enter(&walk));
}

enum { L3 = ETHERNET_BYTES, L4 = L3 + IPV4_BYTES };

/* Where the payload starts, or 0 if the header is not plain or does not fit before `end`. */
static ALWAYS_INLINE size_t plain_payload(const uint8_t *header, unsigned ip_proto, size_t end)
{
	if (ip_proto == IPPROTO_TCP) {
		size_t len = end >= L4 + TCP_BYTES ? tcp_header_len(header) : 0;
		return len >= TCP_BYTES && L4 + len <= end ? L4 + len : 0;
	}
	return ip_proto == IPPROTO_UDP && L4 + (size_t)load_be16(header + UDP_LENGTH) == end ? L4 + UDP_BYTES
											     : 0;
}

/* Untagged Ethernet, IPv4 with no options or fragmentation, and TCP or UDP, all whole. */
static ALWAYS_INLINE bool decode_plain(const struct decoder *decoder, struct packet *packet)
{
	if (UNLIKELY(packet->link != LINK_ETHERNET || packet->len < L4 + UDP_BYTES))
		return false;
	const uint8_t *ip = packet->data + L3;
	const uint8_t *header = packet->data + L4;
	size_t end = L3 + load_be16(ip + IPV4_LENGTH);
	if (UNLIKELY(load_be16(packet->data + ETHERNET_TYPE) != ETHER_IPV4 || ip[0] != IPV4_PLAIN ||
		     load_be16(ip + IPV4_FRAGMENT) & (IPV4_MORE | IPV4_OFFSET) || end < L4 + UDP_BYTES ||
		     end > packet->len))
		return false;
	const uint8_t ip_proto = ip[IPV4_PROTOCOL], ttl = ip[IPV4_TTL];
	const uint32_t ports = load_be32(header);
	const size_t payload = plain_payload(header, ip_proto, end);
	if (UNLIKELY(!payload))
		return false;

	packet->tcp_flags = ip_proto == IPPROTO_TCP ? header[TCP_FLAGS] : 0;
	packet->payload_len = end - payload;
	packet->l3 = L3;
	packet->l4 = L4;
	packet->payload = payload;
	packet->source_port = ports >> 16;
	packet->destination_port = (uint16_t)ports;
	packet->flags |= PACKET_TRANSPORT;
	packet->ip_version = 4;
	packet->ip_proto = ip_proto;
	packet->ttl = ttl;
	if (ip_proto == IPPROTO_UDP &&
	    UNLIKELY(tunnel_in_datagram(decoder, packet, packet_payload(packet), 0)))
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
