#include "hostile/forge.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "decode/sum.h"

enum { MAX_PACKET_BYTES = 1 << 17, MAX_OPTION_WORDS = 10 };
enum { CLIENT_NET = 0x0a000000, SERVER_ADDRESS = 0x4b007150 };

static uint8_t packet[MAX_PACKET_BYTES];

void forge_to_gate(void *gate, struct gate_frame *frame)
{
	gate_send(gate, frame);
}

struct segment forge_next(const struct connection *connection, enum direction direction, struct span payload)
{
	return (struct segment){ direction, connection->seq[direction], connection->seq[!direction], TCP_ACK,
				 FORGE_TTL, .payload = payload };
}

static uint32_t address_of(const struct connection *connection, enum direction sender)
{
	return htonl(sender == TO_SERVER ? CLIENT_NET + connection->client : SERVER_ADDRESS);
}

static void seal_ipv4(struct iphdr *ip, size_t len)
{
	ip->tot_len = htons((uint16_t)len);
	ip->check = 0;
	memcpy(packet, ip, sizeof *ip);
	ip->check = (uint16_t)~sum_fold(sum_bytes_plain(packet, ip->ihl * sizeof(uint32_t)));
	memcpy(packet, ip, sizeof *ip);
}

/* These two return the size of the headers, and add the addresses to `sum`. */
static size_t put_ipv4(const struct connection *connection, const struct segment *segment, uint8_t protocol,
		       size_t len, uint64_t *sum)
{
	size_t options = min_u64(segment->extensions, MAX_OPTION_WORDS) * sizeof(uint32_t);
	struct iphdr ip = { .version = 4,
			    .ihl = (sizeof ip + options) / sizeof(uint32_t),
			    .ttl = segment->ttl,
			    .protocol = protocol,
			    .saddr = address_of(connection, segment->direction),
			    .daddr = address_of(connection, !segment->direction) };
	memset(packet + sizeof ip, IPOPT_NOP, options);
	seal_ipv4(&ip, sizeof ip + options + len);
	*sum += (uint64_t)ip.saddr + ip.daddr;
	return sizeof ip + options;
}

static size_t put_ipv6(const struct connection *connection, const struct segment *segment, uint8_t protocol,
		       size_t len, uint64_t *sum)
{
	size_t chain = (size_t)segment->extensions * FORGE_EXTENSION_BYTES;
	struct ip6_hdr ip = { .ip6_flow = htonl(6U << 28),
			      .ip6_plen = htons((uint16_t)(chain + len)),
			      .ip6_hlim = segment->ttl };
	ip.ip6_src.s6_addr32[0] = ip.ip6_dst.s6_addr32[0] = htonl(0x20010db8);
	ip.ip6_src.s6_addr32[3] = address_of(connection, segment->direction);
	ip.ip6_dst.s6_addr32[3] = address_of(connection, !segment->direction);
	memset(packet + sizeof ip, 0, chain);
	for (size_t i = segment->extensions; i--;) {
		packet[sizeof ip + i * FORGE_EXTENSION_BYTES] = protocol;
		protocol = i % 2 ? IPPROTO_ROUTING : IPPROTO_DSTOPTS;
	}
	ip.ip6_nxt = protocol;
	memcpy(packet, &ip, sizeof ip);
	*sum += sum_bytes_plain(packet + offsetof(struct ip6_hdr, ip6_src), 2 * sizeof ip.ip6_src);
	return sizeof ip + chain;
}

struct gate_frame *forge_frame(const struct connection *connection, const struct segment *segment)
{
	uint8_t protocol = connection->is_udp ? IPPROTO_UDP : IPPROTO_TCP;
	size_t header = connection->is_udp ? sizeof(struct udphdr) : sizeof(struct tcphdr);
	size_t len = header + segment->payload.len;
	struct tcphdr tcp = { .th_sport = htons(connection->port[segment->direction]),
			      .th_dport = htons(connection->port[!segment->direction]),
			      .th_seq = htonl(segment->seq),
			      .th_ack = htonl(segment->ack),
			      .th_off = sizeof tcp / sizeof(uint32_t),
			      .th_flags = segment->flags,
			      .th_win = UINT16_MAX,
			      .th_urp = htons(segment->urgent) };
	struct udphdr udp = { .source = tcp.th_sport, .dest = tcp.th_dport, .len = htons((uint16_t)len) };
	uint64_t sum = (uint64_t)htons(protocol) + htons((uint16_t)len);

	REQUIRE(segment->payload.len <= MAX_FORGE_PAYLOAD);
	uint8_t *transport = packet + (connection->is_ipv6 ? put_ipv6 : put_ipv4)(connection, segment,
										  protocol, len, &sum);
	memcpy(transport, connection->is_udp ? (void *)&udp : &tcp, header);
	if (segment->payload.len)
		memcpy(transport + header, segment->payload.data, segment->payload.len);
	uint16_t check = (uint16_t)~sum_fold(sum + sum_bytes(transport, len) + segment->bad_checksum);
	memcpy(transport +
		       (connection->is_udp ? offsetof(struct udphdr, check) : offsetof(struct tcphdr, check)),
	       &check, sizeof check);
	return gate_frame_create((struct span){ packet, (size_t)(transport - packet) + len }, LINK_RAW,
				 segment->direction);
}

struct span forge_ip_payload(const struct gate_frame *frame)
{
	size_t header =
		frame->data[0] >> 4 == 4 ? (frame->data[0] & 0x0f) * sizeof(uint32_t) : FORGE_IPV6_BYTES;
	return (struct span){ frame->data + header, frame->len - header };
}

struct gate_frame *forge_fragment(const struct gate_frame *whole, uint16_t id, size_t offset,
				  struct span data, bool has_more)
{
	size_t header = whole->len - forge_ip_payload(whole).len;
	memcpy(packet, whole->data, header);
	if (whole->data[0] >> 4 == 4) {
		struct iphdr ip;
		memcpy(&ip, packet, sizeof ip);
		ip.id = htons(id);
		ip.frag_off = htons((uint16_t)(offset / 8 | (has_more ? IP_MF : 0)));
		seal_ipv4(&ip, header + data.len);
	} else {
		struct ip6_hdr ip;
		memcpy(&ip, packet, sizeof ip);
		struct ip6_frag fragment = { ip.ip6_nxt, 0, htons((uint16_t)(offset | has_more)), htonl(id) };
		ip.ip6_nxt = IPPROTO_FRAGMENT;
		ip.ip6_plen = htons((uint16_t)(sizeof fragment + data.len));
		memcpy(packet, &ip, sizeof ip);
		memcpy(packet + header, &fragment, sizeof fragment);
		header += sizeof fragment;
	}
	memcpy(packet + header, data.data, data.len);
	return gate_frame_create((struct span){ packet, header + data.len }, LINK_RAW, whole->port);
}

void forge_send(const struct connection *connection, const struct segment *segment)
{
	connection->send(connection->user, forge_frame(connection, segment));
}

void forge_flags(struct connection *connection, enum direction direction, uint8_t flags)
{
	struct segment segment = forge_next(connection, direction, SPAN(""));
	if (connection->is_udp)
		return;
	segment.flags = flags;
	forge_send(connection, &segment);
	connection->seq[direction] += !!(flags & (TCP_SYN | TCP_FIN));
}

void forge_open(struct connection *connection)
{
	forge_flags(connection, TO_SERVER, TCP_SYN);
	forge_flags(connection, TO_CLIENT, TCP_SYN | TCP_ACK);
	forge_flags(connection, TO_SERVER, TCP_ACK);
}

void forge_say(struct connection *connection, enum direction direction, struct span bytes, size_t size)
{
	while (bytes.len) {
		size_t len = min_u64(bytes.len, size);
		struct segment segment =
			forge_next(connection, direction, (struct span){ span_take(&bytes, len), len });
		forge_send(connection, &segment);
		connection->seq[direction] += (uint32_t)len;
	}
	forge_flags(connection, !direction, TCP_ACK);
}

void forge_close(struct connection *connection)
{
	forge_flags(connection, TO_SERVER, TCP_FIN | TCP_ACK);
	forge_flags(connection, TO_CLIENT, TCP_FIN | TCP_ACK);
	forge_flags(connection, TO_SERVER, TCP_ACK);
}
