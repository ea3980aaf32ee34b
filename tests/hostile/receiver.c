#include "hostile/receiver.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>

#include "decode/sum.h"

/* What is left of a packet as its headers come off. */
struct arrival {
	struct span addresses, rest;
	uint8_t protocol;
	uint32_t id;
	size_t offset;
	bool has_more;
};

void receiver_init(struct receiver *receiver, struct habits habits, uint32_t first_seq)
{
	memset(receiver->has, 0, receiver->end);
	receiver->habits = habits;
	receiver->first_seq = first_seq;
	receiver->len = receiver->end = 0;
	receiver->urgent_at = receiver->fin_at = SIZE_MAX;
	receiver->datagram.id = UINT32_MAX;
}

static void take_segment(struct receiver *receiver, struct arrival arrival)
{
	struct tcphdr tcp;
	uint64_t sum = sum_bytes_plain(arrival.addresses.data, arrival.addresses.len) + htons(IPPROTO_TCP) +
		       htons((uint16_t)arrival.rest.len) +
		       sum_bytes_plain(arrival.rest.data, arrival.rest.len);
	if (sum_fold(sum) != SUM_VALID || arrival.rest.len < sizeof tcp)
		return;
	memcpy(&tcp, span_take(&arrival.rest, sizeof tcp), sizeof tcp);
	int64_t start = (int32_t)(ntohl(tcp.th_seq) + tcp.syn - receiver->first_seq);
	if (tcp.rst || (tcp.syn && (start || !receiver->habits.takes_syn_data)) ||
	    start > (int64_t)receiver->len + UINT16_MAX)
		return;
	if (tcp.fin && receiver->habits.heeds_fin)
		receiver->fin_at = (size_t)start + arrival.rest.len;
	if (tcp.urg && tcp.th_urp)
		receiver->urgent_at = (size_t)(start + ntohs(tcp.th_urp) - 1);
	for (size_t i = 0; i < arrival.rest.len; i++) {
		int64_t at = start + (int64_t)i;
		if (at < (int64_t)receiver->len || at >= MAX_RECEIVER_BYTES - 1)
			continue;
		if (!receiver->has[at] || receiver->habits.last_segment_wins)
			receiver->bytes[at] = arrival.rest.data[i];
		receiver->has[at] = true;
		receiver->end = max_u64(receiver->end, (size_t)at + 1);
	}
	while (receiver->has[receiver->len])
		receiver->len++;
}

/* True once the datagram is whole, and then `arrival` is all of it. */
static bool take_fragment(struct receiver *receiver, struct arrival *arrival)
{
	struct datagram_model *datagram = &receiver->datagram;
	if (datagram->id != arrival->id) {
		memset(datagram->has, 0, sizeof datagram->has);
		datagram->id = arrival->id;
		datagram->len = 0;
	}
	REQUIRE(arrival->offset + arrival->rest.len <= MAX_DATAGRAM_BYTES);
	for (size_t i = 0, at = arrival->offset; i < arrival->rest.len; i++, at++) {
		if (!datagram->has[at] || receiver->habits.last_fragment_wins)
			datagram->bytes[at] = arrival->rest.data[i];
		datagram->has[at] = true;
	}
	if (!arrival->has_more)
		datagram->len = arrival->offset + arrival->rest.len;
	if (!datagram->len || memchr(datagram->has, false, datagram->len))
		return false;
	arrival->rest = (struct span){ datagram->bytes, datagram->len };
	datagram->id = UINT32_MAX;
	return true;
}

/* These two return the TTL. */
static uint8_t read_ipv4(const struct gate_frame *frame, struct arrival *arrival)
{
	struct iphdr ip;
	memcpy(&ip, frame->data, sizeof ip);
	arrival->addresses =
		(struct span){ frame->data + offsetof(struct iphdr, saddr), 2 * sizeof ip.saddr };
	arrival->protocol = ip.protocol;
	arrival->id = ip.id;
	arrival->offset = (size_t)(ntohs(ip.frag_off) & IP_OFFMASK) * 8;
	arrival->has_more = ntohs(ip.frag_off) & IP_MF;
	return ip.ttl;
}

static uint8_t read_ipv6(const struct gate_frame *frame, struct arrival *arrival)
{
	struct ip6_hdr ip;
	struct ip6_frag fragment;
	memcpy(&ip, frame->data, sizeof ip);
	arrival->addresses =
		(struct span){ frame->data + offsetof(struct ip6_hdr, ip6_src), 2 * sizeof ip.ip6_src };
	arrival->protocol = ip.ip6_nxt;
	if (ip.ip6_nxt == IPPROTO_FRAGMENT) {
		memcpy(&fragment, span_take(&arrival->rest, sizeof fragment), sizeof fragment);
		arrival->protocol = fragment.ip6f_nxt;
		arrival->id = fragment.ip6f_ident;
		arrival->offset = ntohs(fragment.ip6f_offlg & IP6F_OFF_MASK);
		arrival->has_more = fragment.ip6f_offlg & IP6F_MORE_FRAG;
	}
	return ip.ip6_hlim;
}

void receiver_take(struct receiver *receiver, const struct gate_frame *frame)
{
	struct arrival arrival = { .rest = forge_ip_payload(frame) };
	if ((frame->data[0] >> 4 == 4 ? read_ipv4 : read_ipv6)(frame, &arrival) < receiver->habits.hops)
		return;
	if ((arrival.offset || arrival.has_more) && !take_fragment(receiver, &arrival))
		return;
	while (arrival.protocol != IPPROTO_TCP)
		arrival.protocol = *span_take(&arrival.rest, FORGE_EXTENSION_BYTES);
	take_segment(receiver, arrival);
}

uint32_t receiver_next_seq(const struct receiver *receiver)
{
	return receiver->first_seq + (uint32_t)receiver->len + (receiver->fin_at == receiver->len);
}

bool receiver_has_read(const struct receiver *receiver, struct span text)
{
	static uint8_t read[MAX_RECEIVER_BYTES];
	size_t len = 0;
	for (size_t at = 0; at < receiver->len; at++)
		if (at != receiver->urgent_at)
			read[len++] = receiver->bytes[at];
	return memmem(read, len, text.data, text.len);
}
