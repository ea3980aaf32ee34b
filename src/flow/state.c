/*
 * One flow: which packets have one, who is its client, and how long it lives.
 *
 * The sender of the first packet is the client, unless that packet is a SYN-ACK, or comes from the
 * middle of a TCP connection whose ports say otherwise. ICMP has a flow for each
 * kind of request that one host sends to another; ICMPv4 errors have none. ESP has one for each SPI, and
 * other protocols without ports one for each pair of hosts.
 */
#include "flow/state.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "base/hash.h"

enum { FLOW_ID_BITS = 53 };

#define SWAP(pair)                                                                                           \
	do {                                                                                                 \
		__typeof__((pair)[0]) first = (pair)[0];                                                     \
		(pair)[0] = (pair)[1];                                                                       \
		(pair)[1] = first;                                                                           \
	} while (0)

static bool is_icmp_error(uint8_t type)
{
	return type == ICMP_DEST_UNREACH || type == ICMP_SOURCE_QUENCH || type == ICMP_REDIRECT ||
	       type == ICMP_TIME_EXCEEDED || type == ICMP_PARAMETERPROB;
}

bool flow_tracks_other(const struct packet *packet)
{
	if (!packet->ip_version || packet->flags & PACKET_FRAGMENT)
		return false;
	switch (packet->ip_proto) {
	case IPPROTO_TCP:
	case IPPROTO_UDP:
	case IPPROTO_SCTP:
	case IPPROTO_ICMPV6:
		return packet->flags & PACKET_TRANSPORT;
	case IPPROTO_ICMP:
		return packet->flags & PACKET_TRANSPORT && !is_icmp_error(packet->data[packet->l4]);
	default:
		return !(packet->flags & PACKET_MALFORMED);
	}
}

/* The request that a reply answers, and the other way round. Any other type is its own. */
static uint32_t icmp_counterpart(uint8_t ip_proto, uint32_t type)
{
	static const struct {
		uint8_t ip_proto, reply, request;
	} pairs[] = {
		{ IPPROTO_ICMP, ICMP_ECHOREPLY, ICMP_ECHO },
		{ IPPROTO_ICMP, ICMP_ROUTERADVERT, ICMP_ROUTERSOLICIT },
		{ IPPROTO_ICMP, ICMP_TIMESTAMPREPLY, ICMP_TIMESTAMP },
		{ IPPROTO_ICMP, ICMP_INFO_REPLY, ICMP_INFO_REQUEST },
		{ IPPROTO_ICMP, ICMP_ADDRESSREPLY, ICMP_ADDRESS },
		{ IPPROTO_ICMPV6, ICMP6_ECHO_REPLY, ICMP6_ECHO_REQUEST },
		{ IPPROTO_ICMPV6, ND_ROUTER_ADVERT, ND_ROUTER_SOLICIT },
		{ IPPROTO_ICMPV6, ND_NEIGHBOR_ADVERT, ND_NEIGHBOR_SOLICIT },
		{ IPPROTO_ICMPV6, MLD_LISTENER_REPORT, MLD_LISTENER_QUERY },
	};
	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		if (pairs[i].ip_proto == ip_proto && (pairs[i].reply == type || pairs[i].request == type))
			return pairs[i].reply == type ? pairs[i].request : pairs[i].reply;
	return type;
}

static uint32_t subkey_of(const struct packet *packet)
{
	if (packet->ip_proto == IPPROTO_ESP)
		return packet->l4 + sizeof(uint32_t) <= packet->len ? load_be32(packet->data + packet->l4)
								    : 0;
	return packet->ip_proto == IPPROTO_ICMP || packet->ip_proto == IPPROTO_ICMPV6
		       ? packet->data[packet->l4]
		       : 0;
}

uint32_t flow_shared_subkey(const struct packet *packet)
{
	const uint32_t subkey = subkey_of(packet);
	return (uint32_t)min_u64(subkey, icmp_counterpart(packet->ip_proto, subkey));
}

bool flow_has_subkey(const struct flow *flow, const struct packet *packet)
{
	const uint32_t subkey = subkey_of(packet), answer = icmp_counterpart(flow->ip_proto, flow->subkey);
	return (subkey == flow->subkey && packet_source(packet) == flow->address[TO_SERVER]) ||
	       (subkey == answer && packet_source(packet) == flow->address[TO_CLIENT]);
}

bool flow_read_quote(const struct packet *packet, struct packet *quoted)
{
	enum { MIN_IP_BYTES = 20, AT_PROTOCOL = 9, PORTS_BYTES = 4 };
	if (packet->ip_proto != IPPROTO_ICMP || !(packet->flags & PACKET_TRANSPORT) ||
	    packet->data[packet->l4] != ICMP_DEST_UNREACH || packet->payload_len < MIN_IP_BYTES)
		return false;
	uint8_t *ip = packet->data + packet->payload;
	size_t ports_at = (size_t)(ip[0] & 0x0f) * 4;
	if (ports_at + PORTS_BYTES > packet->payload_len ||
	    (ip[AT_PROTOCOL] != IPPROTO_TCP && ip[AT_PROTOCOL] != IPPROTO_UDP))
		return false;
	*quoted = (struct packet){ .data = ip,
				   .source_port = load_be16(ip + ports_at),
				   .destination_port = load_be16(ip + ports_at + 2),
				   .vlan = { packet->vlan[0], packet->vlan[1] },
				   .flags = packet->flags & PACKET_MIRRORED,
				   .ip_version = 4,
				   .ip_proto = ip[AT_PROTOCOL] };
	return packet_source(quoted) == packet_destination(packet);
}

enum port_evidence flow_port_evidence(uint16_t client_port, uint16_t server_port)
{
	/* RFC 6335's system ports, and where Linux starts to pick its own. Active FTP connects from port 20.
	 */
	enum { FTP_DATA = 20, SYSTEM_PORTS = 1024, FIRST_EPHEMERAL = 32768 };
	if (server_port == FTP_DATA)
		return PORTS_SAY_NOTHING;
	return (server_port < SYSTEM_PORTS && client_port >= SYSTEM_PORTS) +
	       (server_port < FIRST_EPHEMERAL && client_port >= FIRST_EPHEMERAL);
}

enum direction flow_init(struct flow *flow, const struct packet *packet, uint32_t hash)
{
	const unsigned syn_ack = TCP_SYN | TCP_ACK;
	bool answers = packet->ip_proto == IPPROTO_TCP && (packet->tcp_flags & syn_ack) == syn_ack;
	answers |= packet->flags & PACKET_FROM_SERVER && !(packet->tcp_flags & TCP_SYN);
	answers |= packet->ip_proto == IPPROTO_TCP && !(packet->tcp_flags & TCP_SYN) &&
		   flow_port_evidence(packet->destination_port, packet->source_port);
	enum direction direction = answers ? TO_CLIENT : TO_SERVER;
	*flow = (struct flow){
		.vlan = { packet->vlan[0], packet->vlan[1] },
		.ip_version = packet->ip_version,
		.ip_proto = packet->ip_proto,
		.subkey = subkey_of(packet),
		.is_mirrored = packet->flags & PACKET_MIRRORED,
		.hash = hash,
		.first_us = packet->time_us,
	};
	flow->address[direction] = packet_source(packet);
	flow->address[!direction] = packet_destination(packet);
	flow->port[direction] = packet->source_port;
	flow->port[!direction] = packet->destination_port;
	return direction;
}

void flow_reverse(struct flow *flow)
{
	SWAP(flow->address);
	SWAP(flow->port);
	SWAP(flow->bytes);
	SWAP(flow->packets);
	SWAP(flow->turn_len);
	SWAP(flow->unparsed);
	flow->addresses_checked = directions_mirrored(flow->addresses_checked);
	flow->probed = directions_mirrored(flow->probed);
	flow->barred = directions_mirrored(flow->barred);
	if (flow->last_speaker)
		flow->last_speaker = 1 + !(flow->last_speaker - 1);
	stream_reverse(&flow->stream);
}

bool flow_established(const struct flow *flow)
{
	return flow->ip_proto == IPPROTO_TCP ? stream_established(&flow->stream) : flow_is_answered(flow);
}

enum flow_rank flow_rank(const struct flow *flow)
{
	bool open = flow->ip_proto == IPPROTO_TCP ? stream_handshaken(&flow->stream) : flow_is_answered(flow);
	/* Even if blocked: a rule that drops a flood must not let it fill the table. */
	if (!open || (uint64_t)flow->packets[TO_SERVER] + flow->packets[TO_CLIENT] < 2)
		return RANK_WEAK;
	if (flow->flags & FLOW_BLOCKED)
		return RANK_FIRM;
	return flow_is_answered(flow) && !stream_closed(&flow->stream) ? RANK_FIRM : RANK_DOUBTFUL;
}

uint64_t flow_timeout_s(const struct flow *flow, const struct settings *settings)
{
	if (flow->flags & FLOW_OFFERED)
		return UINT32_MAX;
	/* Nothing else tells a new exchange of datagrams from the old one. */
	if (flow->flags & FLOW_BLOCKED)
		return flow->ip_proto == IPPROTO_TCP
			       ? settings->flow_timeout_blocked
			       : min_u64(settings->flow_timeout_blocked, settings->flow_timeout_established);
	if (flow->ip_proto != IPPROTO_TCP)
		return flow_is_answered(flow) ? settings->flow_timeout_established
					      : settings->flow_timeout_new;
	if (stream_closed(&flow->stream))
		return settings->flow_timeout_tcp_closed;
	return stream_handshaken(&flow->stream) ? settings->flow_timeout_tcp_established
						: settings->flow_timeout_tcp_new;
}

uint64_t flow_id(const struct flow *flow)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	return (hash_fold(flow->first_us, golden_ratio) ^ flow->hash) & (BIT(FLOW_ID_BITS) - 1);
}
