/* TCP, UDP, SCTP and ICMP headers. Any other protocol is all payload. */
#include <netinet/ip_icmp.h>

#include "decode/layers.h"

static bool take_ports(struct walk *walk, size_t len, enum counter reason)
{
	const uint8_t *header = walk_take(walk, len, reason);
	if (!header)
		return false;
	walk->packet->source_port = load_be16(header);
	walk->packet->destination_port = load_be16(header + 2);
	walk->packet->flags |= PACKET_TRANSPORT;
	return true;
}

static bool take_tcp(struct walk *walk)
{
	const uint8_t *tcp = walk->rest.data;
	if (walk->rest.len < TCP_BYTES || tcp_header_len(tcp) < TCP_BYTES)
		return walk_malformed(walk, COUNTER_malformed_tcp);
	if (!take_ports(walk, tcp_header_len(tcp), COUNTER_malformed_tcp))
		return false;
	walk->packet->tcp_flags = tcp[TCP_FLAGS];
	return true;
}

/* The receiver delivers what the UDP length covers, which may be less than IP carried. */
static bool take_udp(struct walk *walk)
{
	size_t len = walk->rest.len >= UDP_BYTES ? load_be16(walk->rest.data + UDP_LENGTH) : 0;
	/* Over IPv6, 0 means the rest of the packet (RFC 2675 section 4), and Linux takes that at any size.
	 */
	if (!len && walk->packet->ip_version == 6 && walk->rest.len >= UDP_BYTES)
		len = walk->rest.len + walk->lost;
	if (len < UDP_BYTES || len > walk->rest.len + walk->lost)
		return walk_malformed(walk, COUNTER_malformed_udp);
	walk->rest.len = min_u64(walk->rest.len, len);
	walk->lost = len - walk->rest.len;
	return take_ports(walk, UDP_BYTES, COUNTER_malformed_udp);
}

/* The fixed fields that some messages have after the common header. Rules do not count them as payload. */
static size_t icmp4_fields_len(const uint8_t *icmp)
{
	enum { TIMESTAMPS_BYTES = 12, ROUTER_COUNT = 4, ROUTER_WORDS = 5 };
	switch (icmp[0]) {
	case ICMP_TIMESTAMP:
	case ICMP_TIMESTAMPREPLY:
		return TIMESTAMPS_BYTES;
	case ICMP_ROUTERADVERT:
		return icmp[ROUTER_COUNT] * icmp[ROUTER_WORDS] * 4;
	default:
		return 0;
	}
}

static bool take_icmp(struct walk *walk)
{
	const uint8_t *icmp = walk_take(walk, ICMP_BYTES, COUNTER_malformed_icmp);
	if (!icmp)
		return false;
	if (walk->packet->ip_proto == IPPROTO_ICMP)
		span_take(&walk->rest, icmp4_fields_len(icmp));
	walk->packet->flags |= PACKET_TRANSPORT;
	return true;
}

bool transport_decode(struct walk *walk)
{
	switch (walk->packet->ip_proto) {
	case IPPROTO_TCP:
		return take_tcp(walk);
	case IPPROTO_UDP:
		return take_udp(walk);
	case IPPROTO_SCTP:
		return take_ports(walk, SCTP_BYTES, COUNTER_malformed_sctp);
	case IPPROTO_ICMP:
	case IPPROTO_ICMPV6:
		return take_icmp(walk);
	default:
		return true;
	}
}
