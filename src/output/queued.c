#include "output/queued.h"

#include <netinet/in.h>

#include "keywords/match.h"
#include "stream/side.h"

/* The bytes that go with an event, where they lie now. */
struct attachments {
	struct span flowbits, flowints, packet, payload;
	size_t stream_len;
};

static struct span clipped(struct span bytes, size_t most)
{
	return (struct span){ bytes.data, min_u64(bytes.len, most) };
}

/* A drop is described by its headers, and a tunnel by its outer ones. */
static bool needs_packet(const struct event *event, const struct queued_needs *needs)
{
	if (event->type == EVENT_RECORD || event->type == EVENT_FILE)
		return false;
	if (event->type == EVENT_ANOMALY)
		return needs->anomaly_packet;
	return needs->packet || event->type == EVENT_TAGGED || event->type == EVENT_DROP ||
	       event->packet->flags & PACKET_INNER;
}

/* What a rule on stream bytes has just seen: the sender's present turn, as far as the window has it. */
static size_t stream_len(const struct event *event, size_t most)
{
	const struct flow *flow = event->flow;
	if (!flow || flow->ip_proto != IPPROTO_TCP || event->rule->flags & RULE_PACKET ||
	    !(event->rule->flags & (RULE_PAYLOAD | RULE_FIELDS)))
		return 0;
	const struct window *window = &flow->stream.side[event->direction].window;
	return min_u64(min_u64(window->end - window->start, flow->turn_len[event->direction]), most);
}

static struct attachments attachments_of(const struct event *event, const struct queued_needs *needs)
{
	const struct packet *packet = event->packet;
	struct attachments found = { 0 };

	if (event->flowvars) {
		const uint32_t *words;
		found.flowbits.len = flowvars_bits(event->flowvars, &words) * sizeof *words;
		found.flowbits.data = (const uint8_t *)words;
		found.flowints.len = flowvars_numbers(event->flowvars, &words) * 2 * sizeof *words;
		found.flowints.data = (const uint8_t *)words;
	}
	if (event->type == EVENT_ALERT && needs->stream_bytes)
		found.stream_len = stream_len(event, needs->stream_bytes);
	if (!packet)
		return found;
	found.packet = clipped((struct span){ packet->data, packet->len }, needs_packet(event, needs)
										   ? MAX_QUEUED_PACKET_BYTES
									   : needs->macs ? 2 * MAC_BYTES
											 : 0);
	if (needs->payload && event->type < EVENT_FLOW)
		found.payload = clipped(packet_payload(packet), MAX_QUEUED_PACKET_BYTES);
	return found;
}

size_t queued_size(const struct event *event, const struct queued_needs *needs)
{
	const struct attachments found = attachments_of(event, needs);
	return sizeof(struct queued) + event->transaction.record.len + event->transaction.context.len +
	       found.flowbits.len + found.flowints.len + found.packet.len + found.payload.len +
	       found.stream_len;
}

static bool has_ports(uint8_t ip_proto)
{
	return ip_proto == IPPROTO_TCP || ip_proto == IPPROTO_UDP || ip_proto == IPPROTO_SCTP;
}

static bool is_icmp(uint8_t ip_proto)
{
	return ip_proto == IPPROTO_ICMP || ip_proto == IPPROTO_ICMPV6;
}

static void note_packet(struct queued *queued, const struct packet *packet)
{
	queued->has_packet = true;
	queued->decoded = *packet;
	memcpy(queued->vlan, packet->vlan, sizeof queued->vlan);
	queued->ip_version = packet->ip_version;
	if (!packet->ip_version)
		return;
	queued->ip_proto = packet->ip_proto;
	queued->source = packet_source(packet);
	queued->destination = packet_destination(packet);
	queued->source_port = packet->source_port;
	queued->destination_port = packet->destination_port;
	/* As in Suricata, ports that could not be read are 0. */
	queued->has_ports = has_ports(packet->ip_proto) && !(packet->flags & PACKET_FRAGMENT);
	if (!(packet->flags & PACKET_TRANSPORT))
		return;
	queued->has_icmp = is_icmp(packet->ip_proto);
	if (queued->has_icmp) {
		queued->icmp_type = packet->data[packet->l4];
		queued->icmp_code = packet->data[packet->l4 + 1];
	}
}

/* Suricata names the server's state, until the server is the first to close. */
static enum tcp_state tcp_state_of(const struct stream *stream)
{
	const unsigned client = stream->side[TO_SERVER].flags, server = stream->side[TO_CLIENT].flags;
	if (stream_finished(stream) || (client | server) & SIDE_RESET)
		return TCP_STATE_CLOSED;
	if (stream_closed(stream))
		return TCP_STATE_LAST_ACK;
	if (!stream_handshaken(stream))
		return server & SIDE_SYN   ? TCP_STATE_SYN_RECV
		       : client & SIDE_SYN ? TCP_STATE_SYN_SENT
					   : TCP_STATE_NONE;
	if (server & SIDE_FIN)
		return server & SIDE_FIN_ACKED ? TCP_STATE_FIN_WAIT2 : TCP_STATE_FIN_WAIT1;
	return client & SIDE_FIN ? TCP_STATE_CLOSE_WAIT : TCP_STATE_ESTABLISHED;
}

static void note_end(struct queued *queued, const struct flow *flow, const struct flow_history *history)
{
	assert(flow);
	if (flow->ip_proto == IPPROTO_TCP) {
		queued->tcp_state = tcp_state_of(&flow->stream);
		queued->flow_state = queued->tcp_state >= TCP_STATE_LAST_ACK	  ? FLOW_STATE_CLOSED
				     : queued->tcp_state >= TCP_STATE_ESTABLISHED ? FLOW_STATE_ESTABLISHED
										  : FLOW_STATE_NEW;
	} else if (flow->packets[TO_SERVER] && flow->packets[TO_CLIENT]) {
		queued->flow_state = FLOW_STATE_ESTABLISHED;
	}
	queued->is_unrecognised = !flow->service && (flow->flags & FLOW_PROBED || flow->probed);
	if (history && is_icmp(flow->ip_proto)) {
		queued->has_icmp = true;
		queued->icmp_type = history->sender[TO_SERVER].icmp_type;
		queued->icmp_code = history->sender[TO_SERVER].icmp_code;
	}
}

static void note_flow(struct queued *queued, const struct flow *flow, const struct flow_logged *logged)
{
	const enum direction direction = queued->direction;

	queued->has_flow = true;
	queued->service = flow->service;
	queued->flow_flags = flow->flags;
	queued->flow_id = flow_id(flow);
	queued->blocker_sid = flow_blocker_sid(flow);
	queued->flow_start_us = flow->first_us;
	for (unsigned way = 0; way < 2; way++) {
		queued->flow_bytes[way] = flow->bytes[way] - (logged ? logged->bytes[way] : 0);
		queued->flow_packets[way] = flow->packets[way] - (logged ? logged->packets[way] : 0);
	}
	if (!queued->has_packet)
		memcpy(queued->vlan, flow->vlan, sizeof queued->vlan);
	else if (queued->has_icmp)
		return; /* an ICMP error has its own sender */

	queued->packet_is_reversed =
		queued->source != flow->address[direction] || queued->source_port != flow->port[direction];
	queued->ip_version = flow->ip_version;
	queued->ip_proto = flow->ip_proto;
	queued->has_ports = has_ports(flow->ip_proto);
	queued->source = flow->address[direction];
	queued->destination = flow->address[!direction];
	queued->source_port = flow->port[direction];
	queued->destination_port = flow->port[!direction];
}

static struct span keep(uint8_t **room, struct span bytes)
{
	struct span kept = { *room, bytes.len };
	if (bytes.len)
		*room = mempcpy(*room, bytes.data, bytes.len);
	return kept;
}

void queued_fill(struct queued *queued, const struct event *event, const struct flow_history *history,
		 const struct queued_needs *needs)
{
	const struct attachments found = attachments_of(event, needs);
	uint8_t *room = (uint8_t *)(queued + 1);

	*queued = (struct queued){
		.rule = event->rule,
		.anomaly = event->anomaly,
		.time_us = event->time_us,
		.type = event->type,
		.verdict = event->verdict,
		.direction = event->direction,
		.node = event->node,
		.limit = event->limit,
		.limit_action = event->limit_action,
		.anomaly_kind = event->anomaly_kind,
		.has_history = history,
		.transaction = event->transaction,
	};
	if (event->packet)
		note_packet(queued, event->packet);
	if (event->flow)
		note_flow(queued, event->flow, event->logged);
	if (event->type == EVENT_FLOW)
		note_end(queued, event->flow, history);
	if (history)
		queued->history = *history;

	/* In the order of their alignment. */
	queued->transaction.record = keep(&room, event->transaction.record);
	queued->transaction.context = keep(&room, event->transaction.context);
	queued->flowbits = keep(&room, found.flowbits);
	queued->flowints = keep(&room, found.flowints);
	queued->decoded.data = room;
	queued->packet = keep(&room, found.packet);
	queued->payload = keep(&room, found.payload);
	if (found.stream_len) {
		const struct window *window = &event->flow->stream.side[event->direction].window;
		memmove(room, window_read(window, window->end - found.stream_len, window->end, room),
			found.stream_len);
		queued->stream = (struct span){ room, found.stream_len };
	}
}

struct queued queued_reversed(const struct queued *queued)
{
	struct queued reversed = *queued;
	reversed.direction = !queued->direction;
	reversed.packet_is_reversed = !queued->packet_is_reversed;
	reversed.source = queued->destination;
	reversed.destination = queued->source;
	reversed.source_port = queued->destination_port;
	reversed.destination_port = queued->source_port;
	reversed.icmp_type = queued->history.sender[reversed.direction].icmp_type;
	reversed.icmp_code = queued->history.sender[reversed.direction].icmp_code;
	return reversed;
}
