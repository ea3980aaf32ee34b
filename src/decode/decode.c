/* The way in: a shortcut for the frame that most traffic is, and the general decoder for the rest. */
#include "decode/decode.h"
#include "decode/layers.h"

NEVER_INLINE void decode_general(const struct decoder *decoder, struct packet *packet)
{
	struct walk walk = { .decoder = decoder, .packet = packet, .rest = { packet->data, packet->len } };
	link_decode(&walk, link_enter(&walk));
}

enum { L3 = ETHERNET_BYTES, L4 = L3 + IPV4_BYTES };

/* Untagged Ethernet, IPv4 with no options or fragmentation, and TCP or UDP, all whole. */
static ALWAYS_INLINE bool decode_plain(const struct decoder *decoder, struct packet *packet)
{
	if (UNLIKELY(packet->link != LINK_ETHERNET || packet->len < L4 + UDP_BYTES))
		return false;
	const uint8_t *ip = packet->data + L3;
	const uint8_t *header = packet->data + L4;
	const size_t end = L3 + load_be16(ip + IPV4_LENGTH);
	const uint32_t type_and_version = load_le32(packet->data + ETHERNET_TYPE) & 0xffffff;
	if (UNLIKELY(type_and_version != (__builtin_bswap16(ETHER_IPV4) | IPV4_PLAIN << 16) ||
		     load_le16(ip + IPV4_FRAGMENT) & __builtin_bswap16(IPV4_MORE | IPV4_OFFSET) ||
		     end > packet->len))
		return false;
	const uint8_t ip_proto = ip[IPV4_PROTOCOL];
	size_t payload = L4 + UDP_BYTES;
	if (ip_proto == IPPROTO_TCP) {
		if (UNLIKELY(end < L4 + TCP_BYTES))
			return false;
		payload = L4 + tcp_header_len(header);
		if (UNLIKELY(payload < L4 + TCP_BYTES || payload > end))
			return false;
		packet->tcp_flags = header[TCP_FLAGS];
	} else if (UNLIKELY(ip_proto != IPPROTO_UDP || end < payload ||
			    L4 + (size_t)load_be16(header + UDP_LENGTH) != end)) {
		return false;
	}
	const uint32_t ports = load_be32(header);
	packet->ttl = ip[IPV4_TTL];
	packet->payload_len = end - payload;
	packet->l3 = L3;
	packet->l4 = L4;
	packet->payload = payload;
	packet->source_port = ports >> 16;
	packet->destination_port = (uint16_t)ports;
	packet->flags |= PACKET_TRANSPORT;
	packet->ip_version = 4;
	packet->ip_proto = ip_proto;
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
