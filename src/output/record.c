#include "output/record.h"

#include <netinet/in.h>

static struct span clipped(struct span bytes, size_t most)
{
	return (struct span){ bytes.data, min_u64(bytes.len, most) };
}

static struct span logged_payload(const struct event *event, const struct settings *settings)
{
	if (event->type == EVENT_DNS)
		return clipped(event->wire, MAX_RECORD_PACKET_BYTES);
	if (!event->packet || !settings->output_payload || event_is_message(event->type))
		return (struct span){ 0 };
	return clipped(packet_payload(event->packet), MAX_RECORD_PACKET_BYTES);
}

static struct span logged_packet(const struct event *event, const struct settings *settings)
{
	bool is_wanted = event->type == EVENT_TAGGED ||
			 (event->type == EVENT_ALERT && *settings->output_pcap) ||
			 (settings->output_packet && !event_is_message(event->type));
	if (!event->packet || !is_wanted)
		return (struct span){ 0 };
	return clipped((struct span){ event->packet->data, event->packet->len }, MAX_RECORD_PACKET_BYTES);
}

size_t record_size(const struct event *event, const struct settings *settings)
{
	size_t size = sizeof(struct record) + logged_payload(event, settings).len +
		      logged_packet(event, settings).len;
	for (unsigned i = 0; i < event->value_count; i++)
		size += sizeof(struct event_value) +
			clipped(event->values[i].bytes, MAX_EVENT_VALUE_BYTES).len;
	return size;
}

static bool has_ports(uint8_t ip_proto)
{
	return ip_proto == IPPROTO_TCP || ip_proto == IPPROTO_UDP || ip_proto == IPPROTO_SCTP;
}

static void note_packet(struct record *record, const struct packet *packet)
{
	record->has_packet = true;
	record->port = packet->port;
	record->link = packet->link;
	record->drop = packet->drop;
	record->packet_len = packet->len;
	memcpy(record->vlan, packet->vlan, sizeof record->vlan);
	record->ip_version = packet->ip_version;
	if (!packet->ip_version)
		return;
	record->ip_proto = packet->ip_proto;
	record->source = packet_source(packet);
	record->destination = packet_destination(packet);
	record->source_port = packet->source_port;
	record->destination_port = packet->destination_port;
	if (!(packet->flags & PACKET_TRANSPORT))
		return;
	record->has_ports = has_ports(packet->ip_proto);
	record->has_icmp = packet->ip_proto == IPPROTO_ICMP || packet->ip_proto == IPPROTO_ICMPV6;
	if (record->has_icmp) {
		record->icmp_type = packet->data[packet->l4];
		record->icmp_code = packet->data[packet->l4 + 1];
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

static void note_flow(struct record *record, const struct flow *flow)
{
	record->has_flow = true;
	record->service = flow->service;
	record->flow_flags = flow->flags;
	record->flow_state = state_of(flow);
	record->flow_id = flow_id(flow);
	record->flow_start_us = flow->first_us;
	memcpy(record->flow_bytes, flow->bytes, sizeof record->flow_bytes);
	memcpy(record->flow_packets, flow->packets, sizeof record->flow_packets);
	if (!record->has_packet)
		memcpy(record->vlan, flow->vlan, sizeof record->vlan);
	else if (record->has_icmp)
		return; /* an ICMP error has its own sender */

	/* The source is whoever sent the bytes that matched. */
	record->ip_version = flow->ip_version;
	record->ip_proto = flow->ip_proto;
	record->has_ports = has_ports(flow->ip_proto);
	record->source = flow->address[record->direction];
	record->destination = flow->address[!record->direction];
	record->source_port = flow->port[record->direction];
	record->destination_port = flow->port[!record->direction];
}

static struct span keep(uint8_t **room, struct span bytes)
{
	struct span kept = { *room, bytes.len };
	if (bytes.len)
		*room = mempcpy(*room, bytes.data, bytes.len);
	return kept;
}

void record_fill(struct record *record, const struct event *event, const struct settings *settings)
{
	*record = (struct record){
		.rule = event->rule,
		.node = event->node,
		.limit = event->limit,
		.limit_action = event->limit_action,
		.time_us = event->time_us,
		.type = event->type,
		.verdict = event->verdict,
		.direction = event->direction,
		.value_count = event->value_count,
	};
	if (event->packet)
		note_packet(record, event->packet);
	if (event->flow)
		note_flow(record, event->flow);

	uint8_t *room = (uint8_t *)&record->values[event->value_count];
	for (unsigned i = 0; i < event->value_count; i++) {
		record->values[i] = event->values[i];
		record->values[i].bytes = keep(&room, clipped(event->values[i].bytes, MAX_EVENT_VALUE_BYTES));
	}
	record->payload = keep(&room, logged_payload(event, settings));
	record->packet = keep(&room, logged_packet(event, settings));
}
