/* Events in an IPv6 header and its extension headers (RFC 8200). */
#include <netinet/ip6.h>

#include "decode/audit/audit.h"
#include "decode/layers.h"

enum { OPTION_HOME_ADDRESS = 0xc9, MAX_DESTINATION_HEADERS = 2 };

/* How many of each kind have come. */
struct seen {
	unsigned hop, destination, routing, fragment, authentication;
};

/* The least that the data of a known option holds, or -1. */
static int min_option_len(uint8_t type)
{
	switch (type) {
	case IP6OPT_ROUTER_ALERT:
		return sizeof(uint16_t);
	case IP6OPT_JUMBO:
		return sizeof(uint32_t);
	case OPTION_HOME_ADDRESS:
		return sizeof(struct in6_addr);
	default:
		return -1;
	}
}

static void audit_options(struct packet_events *events, struct span options, bool is_hop)
{
	bool has_padding = false, has_other = false;
	span_take(&options, 2);
	while (options.len) {
		const uint8_t type = options.data[0];
		const size_t len = type == IP6OPT_PAD1 ? 1
				   : options.len < 2   ? 2
						       : 2 + (size_t)options.data[1];
		if (!span_take(&options, len) || (int)len - 2 < min_option_len(type)) {
			RAISE(events, ipv6_exthdr_invalid_optlen);
			break;
		}
		const bool is_padding = type == IP6OPT_PAD1 || type == IP6OPT_PADN;
		if (type == IP6OPT_PADN && len == 2)
			RAISE(events, ipv6_zero_len_padn);
		if (!is_padding && min_option_len(type) < 0)
			packet_events_add(events, is_hop ? PACKET_EVENT_ipv6_hopopts_unknown_opt
							 : PACKET_EVENT_ipv6_dstopts_unknown_opt);
		has_padding |= is_padding;
		has_other |= !is_padding;
	}
	if (has_padding && !has_other)
		packet_events_add(events, is_hop ? PACKET_EVENT_ipv6_hopopts_only_padding
						 : PACKET_EVENT_ipv6_dstopts_only_padding);
}

/* False if the packet is a fragment, whose `data_len` bytes are not yet headers. */
static bool audit_fragment(struct packet_events *events, const uint8_t *header, size_t data_len,
			   struct seen *seen)
{
	const unsigned place = load_be16(header + FRAGMENT6_PLACE);
	if (header[1])
		RAISE(events, ipv6_fh_non_zero_reserved_field);
	if (seen->fragment++)
		return !RAISE(events, ipv6_exthdr_dupl_fh);
	if (!(place & (FRAGMENT6_MORE | FRAGMENT6_OFFSET)))
		return !RAISE(events, ipv6_exthdr_useless_fh);
	if (place & FRAGMENT6_MORE && data_len % 8)
		RAISE(events, ipv6_frag_invalid_length);
	if ((place & FRAGMENT6_OFFSET) + data_len > UINT16_MAX)
		RAISE(events, ipv6_frag_pkt_too_large);
	return false;
}

static void audit_extension(struct packet_events *events, uint8_t protocol, struct span header,
			    struct seen *seen)
{
	enum { ROUTING_TYPE = 2, AUTHENTICATION_RESERVED = 2 };
	if (protocol == IPPROTO_HOPOPTS && seen->hop++)
		RAISE(events, ipv6_exthdr_dupl_hh);
	else if (protocol == IPPROTO_DSTOPTS && seen->destination++ >= MAX_DESTINATION_HEADERS)
		RAISE(events, ipv6_exthdr_dupl_dh);
	else if (protocol == IPPROTO_ROUTING && seen->routing++)
		RAISE(events, ipv6_exthdr_dupl_rh);
	else if (protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_DSTOPTS)
		audit_options(events, header, protocol == IPPROTO_HOPOPTS);
	else if (protocol == IPPROTO_ROUTING && header.data[ROUTING_TYPE] == 0)
		RAISE(events, ipv6_rh_type_0);
	if (protocol == IPPROTO_AH && load_be16(header.data + AUTHENTICATION_RESERVED))
		RAISE(events, ipv6_exthdr_ah_res_not_null);
	if (protocol == IPPROTO_AH && seen->authentication++)
		RAISE(events, ipv6_exthdr_dupl_ah);
}

/* Takes them from `rest`, and leaves in `protocol` what follows. False if nothing can be known of that. */
static bool audit_extensions(struct packet_events *events, uint8_t *protocol, struct span *rest)
{
	struct seen seen = { 0 };
	while (ip_is_extension(6, *protocol)) {
		const struct span header = { rest->data,
					     rest->len < 2 ? 2 : ip_extension_len(*protocol, rest->data) };
		if (!span_take(rest, header.len))
			return RAISE(events, ipv6_trunc_exthdr);
		if (*protocol == IPPROTO_FRAGMENT && !audit_fragment(events, header.data, rest->len, &seen))
			return false;
		audit_extension(events, *protocol, header, &seen);
		*protocol = header.data[0];
	}
	return true;
}

static enum packet_event inner_ip_event(unsigned version, struct span inner)
{
	if (inner.len < (version == 4 ? IPV4_BYTES : IPV6_BYTES))
		return version == 4 ? PACKET_EVENT_ipv6_ipv4_in_ipv6_too_small
				    : PACKET_EVENT_ipv6_ipv6_in_ipv6_too_small;
	if (inner.data[0] >> 4 != version)
		return version == 4 ? PACKET_EVENT_ipv6_ipv4_in_ipv6_wrong_version
				    : PACKET_EVENT_ipv6_ipv6_in_ipv6_wrong_version;
	return PACKET_EVENT_none;
}

static bool audit_header(struct packet_events *events, struct span bytes)
{
	if (bytes.len < IPV6_BYTES)
		return RAISE(events, ipv6_pkt_too_small);
	if (bytes.data[0] >> 4 != 6)
		return RAISE(events, ipv6_wrong_ip_version);
	return load_be16(bytes.data + IPV6_LENGTH) <= bytes.len - IPV6_BYTES || RAISE(events, ipv6_trunc_pkt);
}

void audit_ipv6(const struct audit *audit, struct span bytes)
{
	if (!audit_header(audit->events, bytes))
		return;
	struct span payload = { bytes.data + IPV6_BYTES, load_be16(bytes.data + IPV6_LENGTH) };
	uint8_t protocol = bytes.data[IPV6_NEXT];
	if (!audit_extensions(audit->events, &protocol, &payload))
		return;
	if (protocol == IPPROTO_ICMPV6)
		audit_icmpv6(audit, bytes.data[IPV6_HOPS], payload);
	else if (protocol == IPPROTO_ICMP)
		RAISE(audit->events, ipv6_icmpv4);
	else if (protocol == IPPROTO_NONE)
		packet_events_add(audit->events,
				  payload.len ? PACKET_EVENT_ipv6_data_after_none_header : PACKET_EVENT_none);
	else if (protocol == IPPROTO_IPIP || protocol == IPPROTO_IPV6)
		packet_events_add(audit->events, inner_ip_event(protocol == IPPROTO_IPIP ? 4 : 6, payload));
	else if (!audit_transport(audit, protocol, payload))
		RAISE(audit->events, ipv6_unknown_next_header);
}
