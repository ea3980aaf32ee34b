/* Sticky keywords for the payload and for a packet's own headers. */
#include "keywords/builder.h"
#include "keywords/headers.h"

static bool ipv4_view(const struct packet *packet, struct span *bytes)
{
	return (*bytes = header_ipv4(packet)).len;
}

static bool ipv6_view(const struct packet *packet, struct span *bytes)
{
	return (*bytes = header_ipv6(packet)).len;
}

static bool tcp_view(const struct packet *packet, struct span *bytes)
{
	return (*bytes = header_transport(packet, IPPROTO_TCP)).len;
}

static bool udp_view(const struct packet *packet, struct span *bytes)
{
	return (*bytes = header_transport(packet, IPPROTO_UDP)).len;
}

static bool icmpv4_view(const struct packet *packet, struct span *bytes)
{
	return (*bytes = header_transport(packet, IPPROTO_ICMP)).len;
}

static bool icmpv6_view(const struct packet *packet, struct span *bytes)
{
	return (*bytes = header_transport(packet, IPPROTO_ICMPV6)).len;
}

static bool address_view(const struct packet *packet, unsigned place, struct span *bytes)
{
	enum { IPV4_AT = 12, IPV4_LEN = 4, IPV6_AT = 8, IPV6_LEN = 16 };
	size_t at = packet->ip_version == 4 ? IPV4_AT : IPV6_AT,
	       len = packet->ip_version == 4 ? IPV4_LEN : IPV6_LEN;
	*bytes = (struct span){ packet->data + packet->l3 + at + place * len, len };
	return packet->ip_version;
}

static bool source_view(const struct packet *packet, struct span *bytes)
{
	return address_view(packet, 0, bytes);
}

static bool destination_view(const struct packet *packet, struct span *bytes)
{
	return address_view(packet, 1, bytes);
}

static bool header_parse(struct builder *builder, char *value)
{
	const char *name = builder->keyword->names;
	const struct source *row = builder->keyword->data;
	struct source model = { { .source = SOURCE_MATCH, .name = name },
				.packet_view = row->packet_view,
				.side = row->packet_view == source_view	       ? SIDE_SOURCE
					: row->packet_view == destination_view ? SIDE_DESTINATION
									       : SIDE_NONE,
				.key = name };
	builder_select(builder, builder_source(builder, &model));
	return true;
}

static bool payload_parse(struct builder *builder, char *value)
{
	builder_select(builder, builder_payload(builder));
	return true;
}

static bool wire_parse(struct builder *builder, char *value)
{
	builder->reads_wire = true;
	return payload_parse(builder, value);
}

#define HEADER(name, view, help)                                                                             \
	{                                                                                                    \
		name, IN_SURICATA, TAKES_NOTHING, header_parse, help, &(const struct source)                 \
		{                                                                                            \
			.packet_view = (view)                                                                \
		}                                                                                            \
	}

const struct keyword buffer_keywords[] = {
	{ "pkt_data", IN_ALL, TAKES_NOTHING, payload_parse, "the payload, or the TCP stream" },
	{ "raw_data", IN_SNORT3, TAKES_NOTHING, wire_parse,
	  "the same, also beside HTTP buffers, where Snort 3's `pkt_data` is the body" },
	HEADER("ip.src", source_view, "the source address, as 4 or 16 bytes"),
	HEADER("ip.dst", destination_view, "the destination address"),
	HEADER("ipv4.hdr", ipv4_view, "the IPv4 header, with its options"),
	HEADER("ipv6.hdr", ipv6_view, "the IPv6 header, with its extensions"),
	HEADER("tcp.hdr", tcp_view, "the TCP header, with its options"),
	HEADER("udp.hdr", udp_view, "the UDP header"),
	HEADER("icmpv4.hdr", icmpv4_view, "the ICMP header"),
	HEADER("icmpv6.hdr", icmpv6_view, "the ICMPv6 header"),
	{ 0 },
};
