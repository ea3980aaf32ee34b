/* The TCP resets and ICMP errors that a `reject` rule sends. They take the rejected packet's link header. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "decode/decode.h"
#include "decode/layers.h"

enum { REJECT_TTL = 64, MAX_LINK_BYTES = 128 };
enum { MAX_ICMP4_ERROR_BYTES = 576 }; /* RFC 1812 4.3.2.3 */

/* Copies two adjacent fields of `len` bytes each, such as a pair of addresses, perhaps in reverse order. */
static void copy_pair(uint8_t *to, const uint8_t *from, size_t len, bool is_reversed)
{
	memcpy(to, from + (is_reversed ? len : 0), len);
	memcpy(to + len, from + (is_reversed ? 0 : len), len);
}

/* RFC 1122 3.2.2 and RFC 4443 2.4: never answer an error, nor a packet to or from a group. */
static bool may_answer(const struct packet *packet)
{
	enum { IPV4_GROUPS = 224, IPV6_GROUPS = 0xff, MAC_GROUP = 1 };
	const uint8_t *source = packet->data + packet->l3 + ip_source_offset(packet);
	uint8_t groups = packet->ip_version == 4 ? IPV4_GROUPS : IPV6_GROUPS;
	if (source[0] >= groups || source[ip_address_len(packet)] >= groups ||
	    (packet->link == LINK_ETHERNET && packet->data[0] & MAC_GROUP))
		return false;
	const uint8_t *header = packet->data + packet->l4;
	switch (packet->ip_proto) {
	case IPPROTO_TCP:
		return !(packet->tcp_flags & TCP_RST);
	case IPPROTO_ICMP:
		return header[0] == ICMP_ECHO || header[0] == ICMP_ECHOREPLY || header[0] >= ICMP_TIMESTAMP;
	case IPPROTO_ICMPV6:
		return header[0] & ICMP6_INFOMSG_MASK && header[0] != ND_REDIRECT;
	default:
		return true;
	}
}

/*
 * A reset counts only at exactly the next sequence number expected (RFC 5961 3.2). The sender named its own
 * in the ACK field, and the receiver, never having got this segment, still expects its first byte.
 */
static size_t put_reset(const struct packet *packet, bool to_sender, uint8_t *tcp)
{
	const uint8_t *rejected = packet->data + packet->l4;
	bool has_ack = packet->tcp_flags & TCP_ACK;
	uint32_t seq = load_be32(rejected + TCP_SEQ);
	uint32_t ack = has_ack ? load_be32(rejected + TCP_ACK_SEQ) : 0;
	uint32_t next = seq + packet->payload_len + packet->payload_lost + !!(packet->tcp_flags & TCP_SYN) +
			!!(packet->tcp_flags & TCP_FIN);
	memset(tcp, 0, TCP_BYTES);
	copy_pair(tcp, rejected, sizeof(uint16_t), to_sender);
	wire_put32(tcp + TCP_SEQ, to_sender ? ack : seq);
	wire_put32(tcp + TCP_ACK_SEQ, to_sender ? next : ack);
	tcp[TCP_WORDS] = TCP_BYTES / 4 << 4;
	tcp[TCP_FLAGS] = to_sender || has_ack ? TCP_RST | TCP_ACK : TCP_RST;
	return TCP_BYTES;
}

/* "Administratively prohibited", quoting as much of the packet as fits. */
static size_t put_prohibited(const struct packet *packet, uint8_t *icmp, size_t room)
{
	bool is_v4 = packet->ip_version == 4;
	if (is_v4)
		room = MAX_ICMP4_ERROR_BYTES - IPV4_BYTES;
	size_t quoted = min_u64(ip_end(packet) - packet->l3, room - ICMP_BYTES);
	memset(icmp, 0, ICMP_BYTES);
	icmp[0] = is_v4 ? ICMP_DEST_UNREACH : ICMP6_DST_UNREACH;
	icmp[1] = is_v4 ? ICMP_HOST_ANO : ICMP6_DST_UNREACH_ADMIN;
	memcpy(icmp + ICMP_BYTES, packet->data + packet->l3, quoted);
	return ICMP_BYTES + quoted;
}

static void put_ip(const struct packet *packet, bool to_sender, const struct packet *answer)
{
	uint8_t *ip = answer->data + answer->l3;
	bool is_v4 = packet->ip_version == 4;
	memset(ip, 0, answer->l4 - answer->l3);
	ip[0] = is_v4 ? IPV4_PLAIN : 6 << 4;
	ip[is_v4 ? IPV4_TTL : IPV6_HOPS] = REJECT_TTL;
	ip[is_v4 ? IPV4_PROTOCOL : IPV6_NEXT] = answer->ip_proto;
	ip_put_length(ip, answer->len - answer->l3);
	size_t source = ip_source_offset(packet);
	copy_pair(ip + source, packet->data + packet->l3 + source, ip_address_len(packet), to_sender);
}

static void put_link(const struct packet *packet, bool to_sender, const struct packet *answer)
{
	enum { PPPOE_BEFORE_IP = PPPOE_BYTES + PPP_PROTOCOL_BYTES };
	memcpy(answer->data, packet->data, packet->l3);
	if (packet->link != LINK_ETHERNET)
		return;
	copy_pair(answer->data, packet->data, MAC_BYTES, to_sender);
	if (packet->l3 < ETHERNET_BYTES + PPPOE_BEFORE_IP)
		return;
	uint8_t *pppoe = answer->data + answer->l3 - PPPOE_BEFORE_IP;
	if (load_be16(pppoe - sizeof(uint16_t)) == ETHER_PPPOE)
		wire_put16(pppoe + PPPOE_LENGTH, PPP_PROTOCOL_BYTES + answer->len - answer->l3);
}

size_t reject_build(const struct packet *packet, bool to_sender, uint8_t frame[MAX_REJECT_BYTES])
{
	enum { UNANSWERED = PACKET_INNER | PACKET_FRAGMENT | PACKET_MALFORMED | PACKET_BAD_CHECKSUM };
	bool is_tcp = packet->ip_proto == IPPROTO_TCP;
	if (!packet->ip_version || packet->flags & UNANSWERED || packet->l3 > MAX_LINK_BYTES ||
	    !(is_tcp || to_sender) || !may_answer(packet))
		return 0;

	bool is_v4 = packet->ip_version == 4;
	size_t l4 = packet->l3 + (is_v4 ? IPV4_BYTES : IPV6_BYTES);
	size_t len = is_tcp ? put_reset(packet, to_sender, frame + l4)
			    : put_prohibited(packet, frame + l4, MAX_REJECT_BYTES - l4);
	uint8_t icmp = is_v4 ? IPPROTO_ICMP : IPPROTO_ICMPV6;
	struct packet answer = {
		.data = frame,
		.len = l4 + len,
		.l3 = packet->l3,
		.l4 = l4,
		.payload = l4 + len,
		.flags = PACKET_TRANSPORT,
		.ip_version = packet->ip_version,
		.ip_proto = is_tcp ? IPPROTO_TCP : icmp,
	};
	put_link(packet, to_sender, &answer);
	put_ip(packet, to_sender, &answer);
	checksum_mend(&answer);
	return answer.len;
}
