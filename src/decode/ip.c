/* IPv4 with its options, and IPv6 with its chain of extension headers. */
#include <netinet/ip.h>

#include "decode/layers.h"

enum { PROTOCOL_HIP = 139, PROTOCOL_SHIM6 = 140 };
enum { MIN_EXTENSION_BYTES = 8 };

/* Ends the walk where the IP packet ends, `len` bytes on: before any link padding, or past a cut. */
static bool bound_to_length(struct walk *walk, size_t len)
{
	if (len <= walk->rest.len) {
		walk->rest.len = len;
		return true;
	}
	if (!(walk->packet->flags & PACKET_CUT))
		return walk_malformed(walk, COUNTER_malformed_ip_length);
	walk->lost = len - walk->rest.len;
	COUNT(walk->decoder->counters, decode_cut);
	return true;
}

/* A host that leaves TCP segmentation to its card may leave the length at zero. The frame then gives it. */
static bool length_is_offloaded(const uint8_t *ip, unsigned version)
{
	if (version == 4)
		return !load_be16(ip + IPV4_LENGTH) && ip[IPV4_PROTOCOL] == IPPROTO_TCP;
	return !load_be16(ip + IPV6_LENGTH) && ip[IPV6_NEXT] == IPPROTO_TCP;
}

static size_t stated_length(const uint8_t *ip, unsigned version)
{
	return version == 4 ? load_be16(ip + IPV4_LENGTH) : IPV6_BYTES + load_be16(ip + IPV6_LENGTH);
}

static struct span ipv4_options(const uint8_t *ip)
{
	return (struct span){ ip + IPV4_BYTES, ipv4_header_len(ip) - IPV4_BYTES };
}

/* Takes the next option that has a length. At a bad one, returns NULL and leaves `options` not empty. */
static const uint8_t *take_option(struct span *options)
{
	while (options->len && options->data[0] == IPOPT_NOP)
		span_take(options, 1);
	if (options->len && options->data[0] == IPOPT_EOL)
		options->len = 0;
	return options->len >= 2 && options->data[1] >= 2 ? span_take(options, options->data[1]) : NULL;
}

static void read_ipv4(struct walk *walk, const uint8_t *ip)
{
	struct packet *packet = walk->packet;
	COUNT(walk->decoder->counters, decode_ipv4);
	packet->ip_proto = ip[IPV4_PROTOCOL];
	packet->ttl = ip[IPV4_TTL];
	if (load_be16(ip + IPV4_FRAGMENT) & (IPV4_MORE | IPV4_OFFSET))
		packet->flags |= PACKET_FRAGMENT;
	struct span options = ipv4_options(ip);
	while (take_option(&options))
		continue;
	/* Some receivers accept it, so it refutes no guess. */
	if (options.len && !walk->is_guess)
		walk_malformed(walk, COUNTER_malformed_ip_option);
}

static void read_ipv6(struct walk *walk, const uint8_t *ip)
{
	COUNT(walk->decoder->counters, decode_ipv6);
	walk->packet->ip_proto = ip[IPV6_NEXT];
	walk->packet->ttl = ip[IPV6_HOPS];
}

static bool take_header(struct walk *walk, unsigned version)
{
	const uint8_t *ip = walk->rest.data;
	size_t least = version == 4 ? IPV4_BYTES : IPV6_BYTES;
	if (walk->rest.len < least || ip[0] >> 4 != version)
		return walk_malformed(walk, COUNTER_malformed_ip_header);
	if (length_is_offloaded(ip, version))
		COUNT(walk->decoder->counters, decode_oversize);
	else if (!bound_to_length(walk, stated_length(ip, version)))
		return false;
	size_t len = version == 4 ? ipv4_header_len(ip) : IPV6_BYTES;
	if (len < least || !span_take(&walk->rest, len))
		return walk_malformed(walk, COUNTER_malformed_ip_header);

	walk->packet->l3 = ip - walk->packet->data;
	walk->packet->ip_version = version;
	/* A tunnel's own port, its header and an IP header together are no accident. */
	walk->is_guess = walk->packet->flags & PACKET_GUESSED;
	if (version == 4)
		read_ipv4(walk, ip);
	else
		read_ipv6(walk, ip);
	return true;
}

bool ip_is_extension(unsigned version, uint8_t protocol)
{
	switch (protocol) {
	case IPPROTO_AH:
		return true;
	case IPPROTO_HOPOPTS:
	case IPPROTO_ROUTING:
	case IPPROTO_FRAGMENT:
	case IPPROTO_DSTOPTS:
	case IPPROTO_MH:
	case PROTOCOL_HIP:
	case PROTOCOL_SHIM6:
		return version == 6;
	default:
		return false;
	}
}

size_t ip_extension_len(uint8_t protocol, const uint8_t *header)
{
	if (protocol == IPPROTO_FRAGMENT)
		return FRAGMENT6_BYTES;
	return MIN_EXTENSION_BYTES + header[1] * (protocol == IPPROTO_AH ? 4 : 8);
}

/* Stops after a fragment header, unless that is an atomic one, which is a whole datagram (RFC 6946). */
static bool take_extensions(struct walk *walk)
{
	struct packet *packet = walk->packet;
	while (!(packet->flags & PACKET_FRAGMENT) && ip_is_extension(packet->ip_version, packet->ip_proto)) {
		size_t len = walk->rest.len < MIN_EXTENSION_BYTES
				     ? MIN_EXTENSION_BYTES
				     : ip_extension_len(packet->ip_proto, walk->rest.data);
		const uint8_t *header = walk_take(walk, len, COUNTER_malformed_ip_extension);
		if (!header)
			return false;
		if (packet->ip_proto == IPPROTO_FRAGMENT &&
		    load_be16(header + FRAGMENT6_PLACE) & (FRAGMENT6_MORE | FRAGMENT6_OFFSET))
			packet->flags |= PACKET_FRAGMENT;
		packet->ip_proto = header[0];
	}
	return true;
}

/* The record's offsets have 16 bits. A packet whose headers outrun them is treated as if it were not IP. */
static void refuse_long_headers(struct walk *walk)
{
	walk->is_guess = false;
	walk->packet->ip_version = 0;
	walk->packet->flags &= ~(PACKET_TRANSPORT | PACKET_FRAGMENT);
	walk_malformed(walk, COUNTER_malformed_long_headers);
}

void ip_decode(struct walk *walk, unsigned version)
{
	struct packet *packet = walk->packet;
	if (!take_header(walk, version))
		return;
	bool is_sound = take_extensions(walk);
	packet->l4 = walk_offset(walk);
	bool is_whole = !(packet->flags & PACKET_FRAGMENT);
	if (is_sound && is_whole)
		is_sound = transport_decode(walk);
	if (walk_offset(walk) > UINT16_MAX) {
		refuse_long_headers(walk);
		return;
	}
	packet->payload = walk_offset(walk);
	if (!is_sound)
		return;
	if (is_whole && tunnel_recognise(walk)) {
		packet->flags |= PACKET_TUNNEL;
		/* What IP carries directly is the inner packet's to show. UDP's payload is also its own. */
		if (!(packet->flags & PACKET_TRANSPORT))
			return;
	}
	packet->payload_len = walk->rest.len;
	packet->payload_lost = walk->lost;
}

size_t ip_end(const struct packet *packet)
{
	const uint8_t *ip = packet->data + packet->l3;
	if (length_is_offloaded(ip, packet->ip_version))
		return packet->len;
	return min_u64(packet->len, packet->l3 + stated_length(ip, packet->ip_version));
}

/* RFC 791 3.1: while the pointer is inside the route, the destination field holds only the next stop. */
static const uint8_t *ipv4_last_stop(const uint8_t *ip)
{
	enum { ROUTE_AT = 3, STOP_BYTES = sizeof(struct in_addr) };
	struct span options = ipv4_options(ip);
	for (const uint8_t *option; (option = take_option(&options));) {
		size_t len = option[IPOPT_OLEN];
		if ((option[0] == IPOPT_LSRR || option[0] == IPOPT_SSRR) && len >= ROUTE_AT + STOP_BYTES &&
		    option[IPOPT_OFFSET] <= len)
			return option + len - STOP_BYTES;
	}
	return NULL;
}

/* RFC 8200 8.1. A segment routing header lists its stops last first (RFC 8754 2). */
static const uint8_t *ipv6_last_stop(const uint8_t *ip, const uint8_t *end)
{
	enum { KIND = 2, STOPS_LEFT = 3, ROUTE_AT = 8, STOP_BYTES = sizeof(struct in6_addr) };
	enum { SEGMENT_ROUTING = 4 };
	const uint8_t *stop = NULL;
	uint8_t protocol = ip[IPV6_NEXT];
	for (const uint8_t *header = ip + IPV6_BYTES; header < end;) {
		size_t len = ip_extension_len(protocol, header);
		if (protocol == IPPROTO_ROUTING && header[STOPS_LEFT] && len >= ROUTE_AT + STOP_BYTES)
			stop = header + (header[KIND] == SEGMENT_ROUTING ? ROUTE_AT : len - STOP_BYTES);
		protocol = header[0];
		header += len;
	}
	return stop;
}

const uint8_t *ip_final_destination(const struct packet *packet)
{
	const uint8_t *ip = packet->data + packet->l3;
	const uint8_t *stop =
		packet->ip_version == 4 ? ipv4_last_stop(ip) : ipv6_last_stop(ip, packet->data + packet->l4);
	return stop ? stop : ip + ip_source_offset(packet) + ip_address_len(packet);
}
