/* Events in the headers of tunnels. They belong to the outer packet; the inner one has its own audit. */
#include "decode/audit/audit.h"

enum {
	GRE_HAS_ROUTE = 0x4000,
	GRE_HAS_KEY = 0x2000,
	GRE_HAS_SEQUENCE = 0x1000,
	GRE_STRICT_ROUTE = 0x0800,
	GRE_RECURSION = 0x0700,
	GRE_HAS_ACK = 0x0080,
	GRE_RESERVED = 0x0078,
	GRE_VERSION = 0x0007,
};

static enum packet_event erspan_event(struct span erspan)
{
	enum { BYTES = 8, TYPE_II = 1 };
	if (erspan.len < BYTES)
		return PACKET_EVENT_erspan_header_too_small;
	return erspan.data[0] >> 4 == TYPE_II ? PACKET_EVENT_none : PACKET_EVENT_erspan_unsupported_version;
}

/* RFC 1701. */
static enum packet_event gre0_event(unsigned flags, unsigned type, struct span rest)
{
	enum { ROUTE_ENTRY_BYTES = 4, ROUTE_ENTRY_LENGTH = 3 };
	const size_t words = !!(flags & (GRE_HAS_CHECKSUM | GRE_HAS_ROUTE)) + !!(flags & GRE_HAS_KEY) +
			     !!(flags & GRE_HAS_SEQUENCE);
	if (flags & GRE_RECURSION)
		return PACKET_EVENT_gre_version0_recur;
	if (flags & (GRE_HAS_ACK | GRE_RESERVED))
		return PACKET_EVENT_gre_version0_flags;
	if (!span_take(&rest, words * 4))
		return PACKET_EVENT_gre_version0_hdr_too_big;
	for (bool goes_on = flags & GRE_HAS_ROUTE; goes_on;) {
		const uint8_t *entry = span_take(&rest, ROUTE_ENTRY_BYTES);
		if (!entry || !span_take(&rest, entry[ROUTE_ENTRY_LENGTH]))
			return PACKET_EVENT_gre_version0_malformed_sre_hdr;
		goes_on = load_be16(entry) || entry[ROUTE_ENTRY_LENGTH];
	}
	return type == ETHER_ERSPAN && flags & GRE_HAS_SEQUENCE ? erspan_event(rest) : PACKET_EVENT_none;
}

/* RFC 2637 4.1. */
static enum packet_event gre1_event(unsigned flags, unsigned type, struct span rest)
{
	static const struct {
		uint16_t flags;
		uint8_t event;
	} forbidden[] = {
		{ GRE_HAS_CHECKSUM, PACKET_EVENT_gre_version1_chksum },
		{ GRE_HAS_ROUTE, PACKET_EVENT_gre_version1_route },
		{ GRE_STRICT_ROUTE, PACKET_EVENT_gre_version1_ssr },
		{ GRE_RECURSION, PACKET_EVENT_gre_version1_recur },
		{ GRE_RESERVED, PACKET_EVENT_gre_version1_flags },
	};
	const size_t words = 1 + !!(flags & GRE_HAS_SEQUENCE) + !!(flags & GRE_HAS_ACK);
	for (size_t i = 0; i < COUNT_OF(forbidden); i++)
		if (flags & forbidden[i].flags)
			return forbidden[i].event;
	if (type != ETHER_PPP)
		return PACKET_EVENT_gre_version1_wrong_protocol;
	if (!(flags & GRE_HAS_KEY))
		return PACKET_EVENT_gre_version1_no_key;
	return rest.len < words * 4 ? PACKET_EVENT_gre_version1_hdr_too_big : PACKET_EVENT_none;
}

void audit_gre(const struct audit *audit, struct span bytes)
{
	const uint8_t *gre = span_take(&bytes, GRE_BYTES);
	const unsigned flags = gre ? load_be16(gre) : 0;
	if (!gre)
		RAISE(audit->events, gre_pkt_too_small);
	else if ((flags & GRE_VERSION) > 1)
		RAISE(audit->events, gre_wrong_version);
	else
		packet_events_add(audit->events, (flags & GRE_VERSION ? gre1_event : gre0_event)(
							 flags, load_be16(gre + 2), bytes));
}

static bool is_usual_in_vxlan(unsigned type)
{
	return type == ETHER_IPV4 || type == ETHER_IPV6 || type == ETHER_ARP || type == ETHER_VLAN ||
	       type == ETHER_QINQ || type == ETHER_QINQ_OLD;
}

void audit_udp_tunnel(const struct audit *audit, uint16_t port, struct span payload)
{
	enum { HEADER_BYTES = 8, GENEVE_TYPE = 2 };
	if (!(audit->packet->flags & PACKET_TUNNEL) || !port || payload.len < HEADER_BYTES + ETHERNET_BYTES)
		return;
	const unsigned geneve_type = load_be16(payload.data + GENEVE_TYPE);
	if (port == audit->settings->decode_vxlan_port &&
	    !is_usual_in_vxlan(load_be16(payload.data + HEADER_BYTES + ETHERNET_TYPE)))
		RAISE(audit->events, vxlan_unknown_payload_type);
	if (port == audit->settings->decode_geneve_port && geneve_type != ETHER_IPV4 &&
	    geneve_type != ETHER_IPV6 && geneve_type != ETHER_BRIDGED)
		RAISE(audit->events, geneve_unknown_payload_type);
}
