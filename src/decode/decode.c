/* The way in: a shortcut for the frame that most traffic is, and the general decoder for the rest. */
#include "decode/layers.h"

void decode_general(const struct decoder *decoder, struct packet *packet)
{
	struct walk walk = { .decoder = decoder, .packet = packet, .rest = { packet->data, packet->len } };
	link_decode(&walk, link_enter(&walk));
}

/* Untagged Ethernet, IPv4 with no options or fragmentation, and TCP, all whole. */
static bool decode_plain_tcp(struct packet *packet)
{
	enum { L3 = ETHERNET_BYTES, L4 = L3 + IPV4_BYTES };
	if (packet->link != LINK_ETHERNET || packet->len < L4 + TCP_BYTES)
		return false;
	const uint8_t *ip = packet->data + L3;
	const uint8_t *tcp = packet->data + L4;
	if (load_be16(packet->data + ETHERNET_TYPE) != ETHER_IPV4 || ip[0] != IPV4_PLAIN ||
	    ip[IPV4_PROTOCOL] != IPPROTO_TCP || load_be16(ip + IPV4_FRAGMENT) & (IPV4_MORE | IPV4_OFFSET))
		return false;
	size_t payload = L4 + tcp_header_len(tcp);
	size_t end = L3 + load_be16(ip + IPV4_LENGTH);
	if (payload < L4 + TCP_BYTES || payload > end || end > packet->len)
		return false;

	packet->payload_len = end - payload;
	packet->l3 = L3;
	packet->l4 = L4;
	packet->payload = payload;
	packet->source_port = load_be16(tcp);
	packet->destination_port = load_be16(tcp + 2);
	packet->flags |= PACKET_TRANSPORT;
	packet->ip_version = 4;
	packet->ip_proto = IPPROTO_TCP;
	packet->tcp_flags = tcp[TCP_FLAGS];
	packet->ttl = ip[IPV4_TTL];
	return true;
}

void decode_packet(const struct decoder *decoder, struct packet *packet)
{
	if (LIKELY(decode_plain_tcp(packet)))
		COUNT(decoder->counters, decode_ipv4);
	else
		decode_general(decoder, packet);
}
