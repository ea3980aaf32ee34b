#include "output/queued.h"

#include <netinet/in.h>

static struct span clipped(struct span bytes, size_t most)
{
	return (struct span){ bytes.data, min_u64(bytes.len, most) };
}

static bool shows_packet(const struct event *event)
{
	return event->packet && event->type != EVENT_RECORD && event->type != EVENT_ANOMALY;
}

static struct span logged_payload(const struct event *event, const struct queued_needs *needs)
{
	if (!shows_packet(event) || !needs->payload)
		return (struct span){ 0 };
	return clipped(packet_payload(event->packet), MAX_QUEUED_PACKET_BYTES);
}

static struct span logged_packet(const struct event *event, const struct queued_needs *needs)
{
	const bool is_wanted = needs->packet || event->type == EVENT_TAGGED ||
			       (event->type == EVENT_ALERT && needs->alert_packet);
	if (!shows_packet(event) || !is_wanted)
		return (struct span){ 0 };
	return clipped((struct span){ event->packet->data, event->packet->len }, MAX_QUEUED_PACKET_BYTES);
}

size_t queued_size(const struct event *event, const struct queued_needs *needs)
{
	return sizeof(struct queued) + event->transaction.record.len + event->transaction.context.len +
	       logged_payload(event, needs).len + logged_packet(event, needs).len;
}

static bool has_ports(uint8_t ip_proto)
{
	return ip_proto == IPPROTO_TCP || ip_proto == IPPROTO_UDP || ip_proto == IPPROTO_SCTP;
}

static void note_packet(struct queued *queued, const struct packet *packet)
{
	queued->has_packet = true;
	queued->port = packet_port_index(packet);
	queued->link = packet->link;
	queued->drop = packet->drop;
	queued->packet_len = packet->len;
	memcpy(queued->vlan, packet->vlan, sizeof queued->vlan);
	queued->ip_version = packet->ip_version;
	if (!packet->ip_version)
		return;
	queued->ip_proto = packet->ip_proto;
	queued->source = packet_source(packet);
	queued->destination = packet_destination(packet);
	queued->source_port = packet->source_port;
	queued->destination_port = packet->destination_port;
	if (!(packet->flags & PACKET_TRANSPORT))
		return;
	queued->has_ports = has_ports(packet->ip_proto);
	queued->has_icmp = packet->ip_proto == IPPROTO_ICMP || packet->ip_proto == IPPROTO_ICMPV6;
	if (queued->has_icmp) {
		queued->icmp_type = packet->data[packet->l4];
		queued->icmp_code = packet->data[packet->l4 + 1];
	}
}

static const char *state_of(const struct flow *flow)
{
	if (flow->ip_proto != IPPROTO_TCP)
		return flow->packets[TO_SERVER] && flow->packets[TO_CLIENT] ? "established" : "new";
	if (stream_closed(&flow->stream))
		return "closed";
	return stream_handshaken(&flow->stream) ? "established" : "new";
}

static void note_flow(struct queued *queued, const struct flow *flow)
{
	queued->has_flow = true;
	queued->service = flow->service;
	queued->flow_flags = flow->flags;
	queued->flow_state = state_of(flow);
	queued->flow_id = flow_id(flow);
	queued->flow_start_us = flow->first_us;
	memcpy(queued->flow_bytes, flow->bytes, sizeof queued->flow_bytes);
	memcpy(queued->flow_packets, flow->packets, sizeof queued->flow_packets);
	if (!queued->has_packet)
		memcpy(queued->vlan, flow->vlan, sizeof queued->vlan);
	else if (queued->has_icmp)
		return; /* an ICMP error has its own sender */

	/* The source is whoever sent the bytes that matched. */
	queued->ip_version = flow->ip_version;
	queued->ip_proto = flow->ip_proto;
	queued->has_ports = has_ports(flow->ip_proto);
	queued->source = flow->address[queued->direction];
	queued->destination = flow->address[!queued->direction];
	queued->source_port = flow->port[queued->direction];
	queued->destination_port = flow->port[!queued->direction];
}

static struct span keep(uint8_t **room, struct span bytes)
{
	struct span kept = { *room, bytes.len };
	if (bytes.len)
		*room = mempcpy(*room, bytes.data, bytes.len);
	return kept;
}

void queued_fill(struct queued *queued, const struct event *event, const struct queued_needs *needs)
{
	*queued = (struct queued){
		.rule = event->rule,
		.node = event->node,
		.limit = event->limit,
		.limit_action = event->limit_action,
		.time_us = event->time_us,
		.type = event->type,
		.verdict = event->verdict,
		.direction = event->direction,
		.anomaly = event->anomaly,
		.transaction = event->transaction,
	};
	if (event->packet)
		note_packet(queued, event->packet);
	if (event->flow)
		note_flow(queued, event->flow);

	uint8_t *room = (uint8_t *)(queued + 1);
	queued->transaction.record = keep(&room, event->transaction.record);
	queued->transaction.context = keep(&room, event->transaction.context);
	queued->payload = keep(&room, logged_payload(event, needs));
	queued->packet = keep(&room, logged_packet(event, needs));
}
