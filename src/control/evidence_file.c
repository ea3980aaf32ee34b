#include "control/evidence_file.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "base/heap.h"
#include "decode/decode.h"
#include "protocol/text.h"

enum {
	SEGMENT_BYTES = 1400,
	USUAL_TTL = 64,
	FIRST_SEQ = 1000,
	STEP_US = 10,
	MAX_FRAME = ETHER_HDR_LEN + 128 * KIB
};

struct writer {
	const struct block *block;
	struct decoder decoder;
	struct counters uncounted;
	frame_fn *take;
	void *user;
	uint32_t next_seq[2];
	uint64_t time_us;
	uint8_t ttl[2];
	uint8_t frame[MAX_FRAME];
};

static uint8_t *put_link(struct writer *writer, enum direction direction)
{
	const struct ether_header header = { { 2, 0, 0, 0, 0, 2 - direction },
					     { 2, 0, 0, 0, 0, 1 + direction },
					     htons(writer->block->ip_version == 4 ? ETHERTYPE_IP
										  : ETHERTYPE_IPV6) };
	return mempcpy(writer->frame, &header, sizeof header);
}

static struct packet decoded(struct writer *writer, const uint8_t *end)
{
	struct packet packet = { writer->frame, .len = (uint32_t)(end - writer->frame),
				 .link = LINK_ETHERNET };
	decode_packet(&writer->decoder, &packet);
	return packet;
}

static void send_frame(struct writer *writer, const uint8_t *end)
{
	struct packet packet = decoded(writer, end);
	if (packet.ip_version)
		checksum_mend(&packet);
	writer->take(writer->user, (struct span){ writer->frame, packet.len }, writer->time_us += STEP_US);
}

static uint8_t *put_ip(struct writer *writer, enum direction direction, size_t len)
{
	const struct block *block = writer->block;
	const address_t source = block->address[direction], destination = block->address[!direction];
	uint8_t *at = put_link(writer, direction);
	if (block->ip_version == 4) {
		const struct iphdr header = { .version = 4,
					      .ihl = sizeof header / 4,
					      .tot_len = htons((uint16_t)(sizeof header + len)),
					      .frag_off = htons(IP_DF),
					      .ttl = writer->ttl[direction],
					      .protocol = block->ip_proto,
					      .saddr = htonl((uint32_t)source),
					      .daddr = htonl((uint32_t)destination) };
		return mempcpy(at, &header, sizeof header);
	}
	const struct ip6_hdr header = { .ip6_flow = htonl(6U << 28),
					.ip6_plen = htons((uint16_t)len),
					.ip6_nxt = block->ip_proto,
					.ip6_hlim = writer->ttl[direction] };
	const uint64_t addresses[] = { htobe64((uint64_t)(source >> 64)), htobe64((uint64_t)source),
				       htobe64((uint64_t)(destination >> 64)),
				       htobe64((uint64_t)destination) };
	return mempcpy(mempcpy(at, &header, offsetof(struct ip6_hdr, ip6_src)), addresses, sizeof addresses);
}

static void send_segment(struct writer *writer, enum direction direction, uint8_t flags, struct span bytes)
{
	const struct tcphdr header = { .th_sport = htons(writer->block->port[direction]),
				       .th_dport = htons(writer->block->port[!direction]),
				       .th_seq = htonl(writer->next_seq[direction]),
				       .th_ack = flags & TCP_ACK ? htonl(writer->next_seq[!direction]) : 0,
				       .th_off = sizeof header / 4,
				       .th_flags = flags,
				       .th_win = htons(UINT16_MAX) };
	uint8_t *at = mempcpy(put_ip(writer, direction, sizeof header + bytes.len), &header, sizeof header);
	send_frame(writer, bytes.len ? mempcpy(at, bytes.data, bytes.len) : at);
	writer->next_seq[direction] += (uint32_t)bytes.len + !!(flags & TCP_SYN);
}

/* It only tells which end is the client, or that there was an answer. */
static void send_empty_datagram(struct writer *writer, enum direction direction)
{
	const struct udphdr header = { .uh_sport = htons(writer->block->port[direction]),
				       .uh_dport = htons(writer->block->port[!direction]),
				       .uh_ulen = htons(sizeof header),
				       .uh_sum = UINT16_MAX };
	send_frame(writer, mempcpy(put_ip(writer, direction, sizeof header), &header, sizeof header));
}

static enum direction direction_of(const struct evidence *evidence, enum evidence_part part)
{
	if (part <= EARLIER_TO_CLIENT)
		return part == EARLIER_TO_SERVER ? TO_SERVER : TO_CLIENT;
	return part == OTHER_TURN ? !evidence->direction : evidence->direction;
}

/* `last` is the packet that is to follow, if it is a segment. The numbers lead up to its own. */
static void send_stream(struct writer *writer, const struct evidence *evidence, const struct packet *last)
{
	const enum direction own = evidence->direction;
	const uint8_t flags = last ? last->tcp_flags : TCP_ACK;
	const uint8_t *header = last ? last->data + last->l4 : NULL;
	writer->next_seq[own] =
		last ? load_be32(header + offsetof(struct tcphdr, th_seq)) - !(flags & TCP_SYN) : FIRST_SEQ;
	writer->next_seq[!own] = last ? load_be32(header + offsetof(struct tcphdr, th_ack)) - 1 : FIRST_SEQ;
	for (enum evidence_part part = 0; part < EVIDENCE_PACKET; part++)
		writer->next_seq[direction_of(evidence, part)] -= evidence->lens[part];
	if (!(flags & TCP_SYN) || own == TO_CLIENT)
		send_segment(writer, TO_SERVER, TCP_SYN, (struct span){ 0 });
	if (flags & TCP_SYN)
		return;
	send_segment(writer, TO_CLIENT, TCP_SYN | TCP_ACK, (struct span){ 0 });
	send_segment(writer, TO_SERVER, TCP_ACK, (struct span){ 0 });
	for (enum evidence_part part = 0; part < EVIDENCE_PACKET; part++) {
		for (struct span bytes = evidence_part(evidence, part); bytes.len;
		     bytes = span_from(bytes, SEGMENT_BYTES)) {
			send_segment(writer, direction_of(evidence, part), TCP_ACK | TCP_PSH,
				     span_part(bytes, 0, SEGMENT_BYTES));
			send_segment(writer, !direction_of(evidence, part), TCP_ACK, (struct span){ 0 });
		}
	}
}

void evidence_each_frame(const struct block *block, const struct evidence *evidence,
			 const struct settings *settings, frame_fn *take, void *user)
{
	struct writer *writer = heap_zalloc(1, sizeof *writer);
	const struct span sent =
		span_part(evidence_part(evidence, EVIDENCE_PACKET), 0, MAX_FRAME - ETHER_HDR_LEN);
	const enum direction own = evidence->direction;
	*writer = (struct writer){
		block,	      { settings, &writer->uncounted }, .take = take,
		.user = user, .time_us = block->time_us,	.ttl = { USUAL_TTL, USUAL_TTL }
	};
	const struct packet last = decoded(writer, put_span(put_link(writer, own), sent));
	const bool is_segment = last.ip_proto == IPPROTO_TCP && last.flags & PACKET_TRANSPORT;
	if (last.ip_version)
		writer->ttl[own] = last.ttl;
	if (evidence->has_flow && block->ip_proto == IPPROTO_TCP)
		send_stream(writer, evidence, is_segment ? &last : NULL);
	if (evidence->is_answered && block->ip_proto == IPPROTO_UDP) {
		send_empty_datagram(writer, TO_SERVER);
		if (own == TO_SERVER)
			send_empty_datagram(writer, TO_CLIENT);
	}
	if (sent.len)
		send_frame(writer, put_span(put_link(writer, own), sent));
	free(writer);
}
