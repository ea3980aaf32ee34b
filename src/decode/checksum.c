/*
 * A receiver discards a packet with a wrong checksum, so such bytes must stay out of a stream. But a host
 * that leaves checksums to its card hands over packets with none, or with only the pseudo-header's sum. Those
 * are inspected as good and marked for mending: inline they leave finished, so the receiver takes what weir
 * took.
 *
 * In a tunnel they leave as they came: hypervisors mirror such packets in plain GRE and VXLAN, which nothing
 * tells from a real tunnel. If a real receiver discards one, a resend with other bytes is a conflict.
 */
#include <isa-l/crc.h>

#include "decode/decode.h"
#include "decode/layers.h"
#include "decode/sum.h"

enum checksum_state { CHECKSUM_GOOD, CHECKSUM_UNFINISHED, CHECKSUM_BAD }; /* from best to worst */

static size_t transport_len(const struct packet *packet)
{
	return packet->payload - packet->l4 + packet->payload_len;
}

/* Where the transport header keeps its Internet checksum; 0 if there is none that can be checked. */
static inline size_t transport_field(const struct packet *packet)
{
	if (!(packet->flags & PACKET_TRANSPORT) || packet->payload_lost)
		return 0;
	switch (packet->ip_proto) {
	case IPPROTO_TCP:
		return TCP_CHECKSUM;
	case IPPROTO_UDP: /* zero means that the sender computed none (RFC 768, RFC 6935) */
		return load_le16(packet->data + packet->l4 + UDP_CHECKSUM) ? UDP_CHECKSUM : 0;
	case IPPROTO_ICMP:
	case IPPROTO_ICMPV6:
		return ICMP_CHECKSUM;
	default:
		return 0;
	}
}

/* The pseudo-header's sum, for a transport packet of `len` bytes. */
__attribute__((always_inline)) static inline uint64_t pseudo_sum(const struct packet *packet, uint32_t len)
{
	if (packet->ip_proto == IPPROTO_ICMP)
		return 0;
	const uint8_t *source = packet->data + packet->l3 + ip_source_offset(packet);
	uint64_t sum = __builtin_bswap32(len + packet->ip_proto);
	if (LIKELY(packet->l4 - packet->l3 == IPV4_BYTES))
		return sum + load_le32(source) + load_le32(source + sizeof(struct in_addr));
	size_t address_len = ip_address_len(packet);
	return sum + sum_bytes(source, address_len) + sum_bytes(ip_final_destination(packet), address_len);
}

static bool lacks_ip_length(const struct packet *packet)
{
	size_t field = packet->ip_version == 4 ? IPV4_LENGTH : IPV6_LENGTH;
	return packet->ip_proto == IPPROTO_TCP && !load_le16(packet->data + packet->l3 + field);
}

/* With its length a constant, the usual header's sum compiles to a few loads. */
static uint64_t ipv4_sum(const uint8_t *ip)
{
	return LIKELY(ip[0] == IPV4_PLAIN) ? sum_bytes_plain(ip, IPV4_BYTES)
					   : sum_bytes(ip, ipv4_header_len(ip));
}

static enum checksum_state ip_state(const struct packet *packet)
{
	const uint8_t *ip = packet->data + packet->l3;
	if (packet->ip_version == 4 && sum_fold(ipv4_sum(ip)) != SUM_VALID)
		return load_le16(ip + IPV4_CHECKSUM) ? CHECKSUM_BAD : CHECKSUM_UNFINISHED;
	return lacks_ip_length(packet) ? CHECKSUM_UNFINISHED : CHECKSUM_GOOD;
}

static enum checksum_state transport_state(const struct packet *packet)
{
	size_t field = transport_field(packet);
	if (!field)
		return CHECKSUM_GOOD;
	const uint8_t *header = packet->data + packet->l4;
	size_t len = transport_len(packet);
	uint64_t pseudo = pseudo_sum(packet, len);
	if (LIKELY(sum_fold(pseudo + sum_bytes(header, len)) == SUM_VALID))
		return CHECKSUM_GOOD;
	/* For a segment that the card is yet to cut up, some hosts leave the length out of the sum. */
	uint16_t stored = load_le16(header + field);
	if (!stored || stored == sum_fold(pseudo) || stored == sum_fold(pseudo_sum(packet, 0)))
		return CHECKSUM_UNFINISHED;
	return CHECKSUM_BAD;
}

void checksum_verify(const struct decoder *decoder, struct packet *packet)
{
	if (!packet->ip_version)
		return;
	enum checksum_state state = max_u64(ip_state(packet), transport_state(packet));
	if (UNLIKELY(state == CHECKSUM_BAD)) {
		packet->flags |= PACKET_BAD_CHECKSUM;
		COUNT(decoder->counters, checksum_bad);
	} else if (UNLIKELY(state == CHECKSUM_UNFINISHED)) {
		packet->flags |= packet->flags & PACKET_INNER ? 0 : PACKET_REWRITTEN;
		COUNT(decoder->counters, checksum_unfinished);
	}
}

/* A packet that came with a bad checksum was kept out of its stream, so it must also leave with one. */
static void put_checksum(const struct packet *packet, uint8_t *header, size_t len, size_t field, uint64_t sum)
{
	uint16_t value = 0;
	memcpy(header + field, &value, sizeof value);
	value = ~sum_fold(sum + sum_bytes(header, len) + !!(packet->flags & PACKET_BAD_CHECKSUM));
	if (!value && field == UDP_CHECKSUM)
		value = SUM_VALID;
	memcpy(header + field, &value, sizeof value);
}

/* RFC 9260 6.8. */
static void put_sctp_checksum(uint8_t *header, size_t len)
{
	uint32_t value = 0;
	memcpy(header + SCTP_CHECKSUM, &value, sizeof value);
	value = ~crc32_iscsi(header, len, UINT32_MAX);
	memcpy(header + SCTP_CHECKSUM, &value, sizeof value);
}

static void mend_transport(struct packet *packet)
{
	uint8_t *header = packet->data + packet->l4;
	size_t field = transport_field(packet);
	size_t len = transport_len(packet);
	if (field) {
		put_checksum(packet, header, len, field, pseudo_sum(packet, len));
	} else if (packet->ip_proto == IPPROTO_SCTP && packet->flags & PACKET_TRANSPORT) {
		put_sctp_checksum(header, len);
	} else if (packet->ip_proto == IPPROTO_GRE && packet->flags & PACKET_TUNNEL) {
		len = ip_end(packet) - packet->l4;
		if (len >= GRE_CHECKSUM + sizeof(uint16_t) && load_be16(header) & GRE_HAS_CHECKSUM)
			put_checksum(packet, header, len, GRE_CHECKSUM, 0);
	}
}

void checksum_mend_ip(struct packet *packet)
{
	uint8_t *ip = packet->data + packet->l3;
	if (packet->ip_version == 4)
		put_checksum(packet, ip, ipv4_header_len(ip), IPV4_CHECKSUM, 0);
}

void checksum_mend(struct packet *packet)
{
	if (!packet->ip_version)
		return;
	uint8_t *ip = packet->data + packet->l3;
	if (lacks_ip_length(packet))
		ip_put_length(ip, packet->len - packet->l3);
	checksum_mend_ip(packet);
	mend_transport(packet);
}
