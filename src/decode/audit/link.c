/* Events below IP. The decoder's own steps find each header, on a copy of the packet record. */
#include "decode/audit/audit.h"
#include "decode/layers.h"

enum { MAX_VLAN_TAGS = 3, BACKBONE_FRAME_BYTES = 4 + ETHERNET_BYTES };

static const uint8_t short_link_events[] = {
	[LINK_ETHERNET] = PACKET_EVENT_ethernet_pkt_too_small,
	[LINK_LOOPBACK] = PACKET_EVENT_ltnull_pkt_too_small,
	[LINK_COOKED] = PACKET_EVENT_sll_pkt_too_small,
	[LINK_COOKED2] = PACKET_EVENT_sll2_pkt_too_small,
	[LINK_CISCO_HDLC] = PACKET_EVENT_chdlc_pkt_too_small,
};

/* RFC 826. */
static bool audit_arp(struct packet_events *events, struct span arp)
{
	enum {
		BYTES = 28,
		HARDWARE_ETHERNET = 1,
		PROTOCOL = 2,
		HARDWARE_SIZE = 4,
		PROTOCOL_SIZE = 5,
		OPCODE = 6
	};
	enum { RARP_REPLY = 4 };
	if (arp.len < BYTES)
		return RAISE(events, arp_pkt_too_small);
	if (load_be16(arp.data) != HARDWARE_ETHERNET)
		return RAISE(events, arp_unsupported_hardware);
	if (load_be16(arp.data + PROTOCOL) != ETHER_IPV4)
		return RAISE(events, arp_unsupported_protocol);
	if (arp.data[HARDWARE_SIZE] != MAC_BYTES)
		return RAISE(events, arp_invalid_hardware_size);
	if (arp.data[PROTOCOL_SIZE] != sizeof(struct in_addr))
		return RAISE(events, arp_invalid_protocol_size);
	const uint16_t opcode = load_be16(arp.data + OPCODE);
	return (opcode && opcode <= RARP_REPLY) || RAISE(events, arp_unsupported_opcode);
}

/* RFC 2516 5. */
static bool audit_discovery(struct packet_events *events, struct span pppoe)
{
	enum { PADO = 0x07, PADI = 0x09, PADR = 0x19, PADS = 0x65, PADT = 0xa7 };
	const uint8_t *header = span_take(&pppoe, PPPOE_BYTES);
	if (!header)
		return RAISE(events, pppoe_pkt_too_small);
	const uint8_t code = header[1];
	if (code != PADO && code != PADI && code != PADR && code != PADS && code != PADT)
		return RAISE(events, pppoe_wrong_code);
	return load_be16(header + PPPOE_LENGTH) <= pppoe.len || RAISE(events, pppoe_malformed_tags);
}

static enum packet_event ppp_protocol_event(uint16_t protocol, size_t len)
{
	enum { IPV4 = 0x21, IPV6 = 0x57, VAN_JACOBSON = 0x2f };
	/* Compressed datagrams; then IPCP, IPV6CP, CCP, LCP, PAP, CBCP and CHAP. */
	static const uint16_t usual[] = { 0xfd, 0x8021, 0x8057, 0x80fd, 0xc021, 0xc023, 0xc029, 0xc223 };
	/* OSI, XNS, DECnet, AppleTalk, IPX, bridging, ST, VINES and MPLS, with their control protocols. */
	static const uint16_t known[] = { 0x23,	  0x25,	  0x27,	  0x29,	  0x2b,	  0x2d,	  0x31,	  0x33,
					  0x35,	  0x201,  0x231,  0x233,  0x281,  0x283,  0x8023, 0x8025,
					  0x8027, 0x8029, 0x802b, 0x8033, 0x8035, 0x8281, 0xc025 };
	if (protocol == IPV4)
		return len < IPV4_BYTES ? PACKET_EVENT_ppp_ip4_pkt_too_small : PACKET_EVENT_none;
	if (protocol == IPV6)
		return len < IPV6_BYTES ? PACKET_EVENT_ppp_ip6_pkt_too_small : PACKET_EVENT_none;
	if (protocol == VAN_JACOBSON)
		return len < IPV4_BYTES ? PACKET_EVENT_ppp_vju_pkt_too_small : PACKET_EVENT_none;
	for (size_t i = 0; i < COUNT_OF(usual); i++)
		if (protocol == usual[i])
			return PACKET_EVENT_none;
	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (protocol == known[i])
			return PACKET_EVENT_ppp_unsup_proto;
	return PACKET_EVENT_ppp_wrong_type;
}

static enum packet_event ppp_event(struct span ppp)
{
	if (span_starts(ppp, SPAN("\xff\x03")))
		span_take(&ppp, 2);
	const bool is_short = ppp.len && ppp.data[0] & 1;
	const uint8_t *protocol = span_take(&ppp, is_short ? 1 : PPP_PROTOCOL_BYTES);
	if (!protocol)
		return PACKET_EVENT_ppp_pkt_too_small;
	return ppp_protocol_event(is_short ? protocol[0] : load_be16(protocol), ppp.len);
}

/* RFC 3032 2.1. */
static enum packet_event mpls_event(struct span mpls)
{
	enum { LABEL_BYTES = 4, BOTTOM_OF_STACK = 0x100, LABEL_SHIFT = 12 };
	enum { IPV4_NULL, ROUTER_ALERT, IPV6_NULL, IMPLICIT_NULL, MAX_RESERVED = 15 };
	const uint8_t *entry = span_take(&mpls, LABEL_BYTES);
	if (!entry)
		return PACKET_EVENT_mpls_header_too_small;
	const uint32_t label = load_be32(entry) >> LABEL_SHIFT;
	if (!(load_be32(entry) & BOTTOM_OF_STACK) || label == IPV4_NULL || label == IPV6_NULL)
		return PACKET_EVENT_none;
	if (label == ROUTER_ALERT)
		return PACKET_EVENT_mpls_bad_label_router_alert;
	if (label <= MAX_RESERVED)
		return label == IMPLICIT_NULL ? PACKET_EVENT_mpls_bad_label_implicit_null
					      : PACKET_EVENT_mpls_bad_label_reserved;
	if (!mpls.len)
		return PACKET_EVENT_mpls_pkt_too_small;
	const unsigned version = mpls.data[0] >> 4;
	return version == 0 || version == 4 || version == 6 ? PACKET_EVENT_none
							    : PACKET_EVENT_mpls_unknown_payload_type;
}

/* RFC 8300 2.2. */
static enum packet_event nsh_event(struct span nsh)
{
	enum {
		BASE_BYTES = 8,
		FIXED_BYTES = 24,
		WORDS = 0x3f,
		TYPE = 0x0f,
		FIXED = 1,
		VARIABLE = 2,
		NEXT_NSH = 4,
		NEXT_MPLS = 5
	};
	if (nsh.len < BASE_BYTES)
		return PACKET_EVENT_nsh_header_too_small;
	const size_t len = (size_t)(nsh.data[1] & WORDS) * 4;
	const unsigned type = nsh.data[2] & TYPE, next = nsh.data[3];
	if (nsh.data[0] >> 6)
		return PACKET_EVENT_nsh_unsupported_version;
	if (type != FIXED && type != VARIABLE)
		return type ? PACKET_EVENT_nsh_unsupported_type : PACKET_EVENT_nsh_reserved_type;
	if (len < BASE_BYTES || len > nsh.len || (type == FIXED && len != FIXED_BYTES))
		return PACKET_EVENT_nsh_bad_header_length;
	return !next || next == NEXT_NSH || next > NEXT_MPLS ? PACKET_EVENT_nsh_unknown_payload
							     : PACKET_EVENT_none;
}

static bool is_vlan(const struct audit *audit, unsigned type)
{
	return type == ETHER_VLAN || type == ETHER_QINQ || type == ETHER_QINQ_OLD ||
	       (type > MAX_ETHER_LENGTH && type == audit->settings->decode_vlan_type);
}

/* The event of a header that `type` announces. `is_short` if the decoder found it incomplete. */
static enum packet_event shim_event(const struct audit *audit, unsigned type, struct span bytes,
				    bool is_short)
{
	if (is_vlan(audit, type))
		return is_short ? PACKET_EVENT_vlan_header_too_small : PACKET_EVENT_none;
	switch (type) {
	case ETHER_MPLS:
	case ETHER_MPLS_MULTICAST:
		return mpls_event(bytes);
	case ETHER_PPP:
		return ppp_event(bytes);
	case ETHER_NSH:
		return nsh_event(bytes);
	case ETHER_BRIDGED:
		return is_short ? PACKET_EVENT_ethernet_pkt_too_small : PACKET_EVENT_none;
	case ETHER_VN_TAG:
		return is_short ? PACKET_EVENT_vntag_header_too_small : PACKET_EVENT_none;
	case ETHER_E_TAG:
		return is_short ? PACKET_EVENT_vlan_header_too_small : PACKET_EVENT_none;
	case ETHER_BACKBONE:
		return bytes.len < BACKBONE_FRAME_BYTES ? PACKET_EVENT_ieee8021ah_header_too_small
							: PACKET_EVENT_none;
	case ETHER_FABRIC_PATH:
		return is_short ? PACKET_EVENT_dce_pkt_too_small : PACKET_EVENT_none;
	case ETHER_PPPOE:
		return bytes.len <= PPPOE_BYTES ? PACKET_EVENT_pppoe_pkt_too_small : PACKET_EVENT_none;
	default:
		return PACKET_EVENT_ethernet_unknown_ethertype;
	}
}

static void audit_shims(const struct audit *audit, struct walk *walk, unsigned type)
{
	unsigned tags = 0;
	for (unsigned before = ETHER_NONE; type != ETHER_IPV4 && type != ETHER_IPV6;) {
		const struct span bytes = walk->rest;
		if (type == ETHER_ARP || type == ETHER_PPPOE_DISCOVERY) {
			(type == ETHER_ARP ? audit_arp : audit_discovery)(audit->events, bytes);
			return;
		}
		const unsigned next = link_take_shim(walk, type);
		const enum packet_event event = shim_event(audit, type, bytes, walk->is_refuted);
		packet_events_add(audit->events, event);
		if (event == PACKET_EVENT_ethernet_unknown_ethertype && is_vlan(audit, before))
			RAISE(audit->events, vlan_unknown_type);
		if (event == PACKET_EVENT_ethernet_unknown_ethertype && before == ETHER_VN_TAG)
			RAISE(audit->events, vntag_unknown_type);
		if (is_vlan(audit, type) && ++tags > MAX_VLAN_TAGS)
			RAISE(audit->events, vlan_too_many_layers);
		if (event || walk->is_refuted ||
		    (next == ETHER_NONE && !is_vlan(audit, type) && type != ETHER_VN_TAG))
			return;
		before = type;
		type = next;
	}
	(type == ETHER_IPV4 ? audit_ipv4 : audit_ipv6)(audit, walk->rest);
}

static void audit_frame(const struct audit *audit)
{
	struct packet copy = *audit->packet;
	const struct decoder decoder = { audit->settings };
	/* As a guess, the walk notes an incomplete header and counts nothing. */
	struct walk walk = { &decoder, &copy, { copy.data, copy.len }, .is_guess = true };
	const enum ether_type type = link_enter(&walk);
	if (walk.is_refuted)
		packet_events_add(audit->events, short_link_events[copy.link]);
	else if (type == ETHER_NONE && copy.link == LINK_RAW)
		RAISE(audit->events, ipraw_invalid_ip_version);
	else if (type == ETHER_NONE && copy.link == LINK_LOOPBACK)
		RAISE(audit->events, ltnull_unsupported_type);
	else
		audit_shims(audit, &walk, type);
}

void decode_audit(const struct settings *settings, const struct packet *packet, struct packet_events *events)
{
	const struct audit audit = { settings, packet, events };
	packet_events_add(events, packet->event);
	if (packet->flags & PACKET_INNER) {
		const struct span ip = { packet->data + packet->l3, packet->len - packet->l3 };
		(packet->ip_version == 4 ? audit_ipv4 : audit_ipv6)(&audit, ip);
		return;
	}
	if (packet->flags & PACKET_CUT)
		RAISE(events, afpacket_trunc_pkt);
	audit_frame(&audit);
}
