/* What EVE events show of a packet's own bytes. */
#include <netinet/in.h>

#include "output/eve_parts.h"
#include "port/link.h"

enum { IPV6_HEADER_BYTES = 40, ICMP_ECHO_BYTES = 8, RAW_LINK_TYPE = 12 };

static void put_ip_header(struct text *out, const struct packet *packet)
{
	const uint8_t *ip = packet->data + packet->l3;
	json_put_number(out, "len",
			packet->ip_version == 4 ? load_be16(ip + 2) : load_be16(ip + 4) + IPV6_HEADER_BYTES);
	if (packet->ip_version == 4) {
		json_put_number(out, "tos", ip[1]);
		json_put_number(out, "ttl", packet->ttl);
		json_put_number(out, "ipid", load_be16(ip + 4));
	} else {
		json_put_number(out, "tc", load_be32(ip) >> 20 & 0xff);
		json_put_number(out, "hoplimit", packet->ttl);
		json_put_number(out, "flowlbl", load_be32(ip) & 0xfffff);
	}
}

static void put_transport_header(struct text *out, const struct packet *packet, size_t len)
{
	static const char *const flags[] = { "fin", "syn", "rst", "psh", "ack", "urg" };
	const uint8_t *header = packet->data + packet->l4;

	if (packet->ip_proto == IPPROTO_TCP) {
		json_put_number(out, "tcpseq", load_be32(header + 4));
		json_put_number(out, "tcpack", load_be32(header + 8));
		json_put_number(out, "tcpwin", load_be16(header + 14));
		for (unsigned bit = 0; bit < COUNT_OF(flags); bit++)
			json_put_bool(out, flags[bit], packet->tcp_flags & BIT(bit));
		json_put_number(out, "tcpres", header[12] & 0xf);
		json_put_number(out, "tcpurgp", load_be16(header + 18));
	} else if (packet->ip_proto == IPPROTO_UDP) {
		json_put_number(out, "udplen", load_be16(header + 4));
	} else if (packet->ip_proto != IPPROTO_SCTP && packet->l4 + (size_t)ICMP_ECHO_BYTES <= len) {
		json_put_number(out, "icmp_id", load_be16(header + 4));
		json_put_number(out, "icmp_seq", load_be16(header + 6));
	}
}

void eve_put_drop(const struct eve *eve)
{
	static const char *const reasons[DROP_REASONS][2] = {
#define DROP(id, help) [DROP_##id] = { #id, help },
#include "base/drops.def"
#undef DROP
	};
	/* The others have no like in Suricata. */
	static const char *const suricata_reasons[DROP_REASONS] = {
		[DROP_rule] = "rules",
		[DROP_blocked_flow] = "flow drop",
		[DROP_stream_conflict] = "stream error",
		[DROP_stream_ambiguous] = "stream error",
		[DROP_stream_no_room] = "stream memcap",
		[DROP_fragment_conflict] = "defrag error",
		[DROP_fragment_no_room] = "defrag memcap",
	};
	const struct packet *packet = &eve->event->decoded;
	const bool is_native = eve_is_native(eve);
	struct text *out = eve->out;

	json_open(out, "drop", '{');
	json_put_string(out, "reason",
			!is_native && suricata_reasons[packet->drop] ? suricata_reasons[packet->drop]
								     : reasons[packet->drop][0]);
	if (is_native) {
		json_put_string(out, "explanation", reasons[packet->drop][1]);
		json_put_number(out, "len", packet->len);
	}
	if (is_native && eve->event->blocker_sid)
		json_put_number(out, "signature_id", eve->event->blocker_sid);
	if (is_native && eve->event->unlogged)
		json_put_number(out, "unlogged", eve->event->unlogged);
	if (!is_native && packet->ip_version && packet->payload <= eve->event->packet.len) {
		put_ip_header(out, packet);
		if (packet->flags & PACKET_TRANSPORT)
			put_transport_header(out, packet, eve->event->packet.len);
	}
	json_close(out, '}');
}

/* An inner packet shares its frame, so the layers around it can be decoded again. */
void eve_put_tunnel(const struct eve *eve)
{
	const struct packet *inner = &eve->event->decoded;
	struct counters unused = { 0 };
	const struct decoder decoder = { eve->context->settings, &unused };
	struct packet root = { inner->data, .len = (uint32_t)eve->event->packet.len, .flags = PACKET_CUT,
			       .link = inner->link };
	unsigned depth = 0;

	decode_packet(&decoder, &root);
	for (struct packet layer = root, next;
	     layer.l3 < inner->l3 && layer.flags & PACKET_TUNNEL && decode_inner(&decoder, &layer, &next);
	     layer = next)
		depth++;
	if (!depth)
		return;
	json_open(eve->out, "tunnel", '{');
	eve_put_ends(eve, &(struct queued){ .source = packet_source(&root),
					    .destination = packet_destination(&root),
					    .source_port = root.source_port,
					    .destination_port = root.destination_port,
					    .ip_version = root.ip_version,
					    .has_ports = true });
	eve_put_protocol(eve->out, root.ip_proto);
	json_put_number(eve->out, "depth", depth);
	json_close(eve->out, '}');
}

void eve_put_packet(const struct eve *eve, size_t most)
{
	static const char *const names[] = {
		[LINK_ETHERNET] = "EN10MB",  [LINK_LOOPBACK] = "NULL",	    [LINK_RAW] = "RAW",
		[LINK_COOKED] = "LINUX_SLL", [LINK_COOKED2] = "LINUX_SLL2", [LINK_CISCO_HDLC] = "C_HDLC",
		[LINK_PPP] = "PPP",
	};
	const struct packet *packet = &eve->event->decoded;
	struct span bytes = eve->event->packet;
	/* Suricata shows a tunnel's inner packet alone. */
	const bool is_bare =
		!eve_is_native(eve) && packet->flags & PACKET_INNER && span_take(&bytes, packet->l3);

	bytes.len = min_u64(bytes.len, most);
	json_put_base64(eve->out, "packet", bytes);
	json_open(eve->out, "packet_info", '{');
	json_put_number(eve->out, "linktype",
			is_bare ? RAW_LINK_TYPE : link_formats[link_format_of(packet->link)].file_type);
	json_put_string(eve->out, "linktype_name", names[is_bare ? LINK_RAW : packet->link]);
	json_close(eve->out, '}');
}
