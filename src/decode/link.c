/* Link headers, and the tags, labels and shims between them and IP. Each names what follows by EtherType. */
#include "decode/layers.h"

enum { LOOPBACK_BYTES = 4, COOKED_BYTES = 16, COOKED2_BYTES = 20, CISCO_HDLC_BYTES = 4 };
enum { VLAN_BYTES = 4, VN_TAG_BYTES = 6, E_TAG_BYTES = 8, BACKBONE_BYTES = 4, FABRIC_PATH_BYTES = 2 };
enum { VLAN_ID = 0x0fff };

static const uint8_t *take(struct walk *walk, size_t len)
{
	return walk_take(walk, len, COUNTER_malformed_link);
}

/* Takes a header of `len` bytes that ends with an EtherType. */
static enum ether_type take_typed(struct walk *walk, size_t len)
{
	const uint8_t *header = take(walk, len);
	return header ? load_be16(header + len - 2) : ETHER_NONE;
}

static enum ether_type take_before_frame(struct walk *walk, size_t len)
{
	return take(walk, len) ? ETHER_BRIDGED : ETHER_NONE;
}

enum ether_type link_type_by_ip_version(const struct walk *walk)
{
	unsigned version = walk->rest.len ? walk->rest.data[0] >> 4 : 0;
	if (version == 4)
		return ETHER_IPV4;
	return version == 6 ? ETHER_IPV6 : ETHER_NONE;
}

static enum ether_type take_vlan(struct walk *walk)
{
	const uint8_t *tag = take(walk, VLAN_BYTES);
	if (!tag)
		return ETHER_NONE;
	uint16_t *ids = walk->packet->vlan;
	if (!ids[1])
		ids[ids[0] != 0] = load_be16(tag) & VLAN_ID;
	return load_be16(tag + 2);
}

/* RFC 1042. Some hosts accept IP framed this way, so it must not hide it. */
static enum ether_type take_snap(struct walk *walk)
{
	struct span snap = SPAN("\xaa\xaa\x03\0\0\0");
	return span_starts(walk->rest, snap) ? take_typed(walk, snap.len + 2) : ETHER_NONE;
}

/* The label stack does not say what it carries; the first four bits after it do (RFC 4928, RFC 4385). */
static enum ether_type take_mpls(struct walk *walk)
{
	enum { LABEL_BYTES = 4, BOTTOM_OF_STACK = 0x100, CONTROL_WORD_BYTES = 4 };
	const uint8_t *label = take(walk, LABEL_BYTES);
	if (!label)
		return ETHER_NONE;
	if (!(load_be32(label) & BOTTOM_OF_STACK))
		return ETHER_MPLS;
	enum ether_type type = link_type_by_ip_version(walk);
	if (type != ETHER_NONE)
		return type;
	bool has_control_word = walk->rest.len && walk->rest.data[0] >> 4 == 0;
	return take_before_frame(walk, has_control_word ? CONTROL_WORD_BYTES : 0);
}

/* The address and control bytes, and the protocol's first byte, may be left out (RFC 1661 6.5 and 6.6). */
static enum ether_type take_ppp(struct walk *walk)
{
	enum { PPP_IPV4 = 0x21, PPP_IPV6 = 0x57, PPP_MPLS = 0x281, PPP_MPLS_MULTICAST = 0x283 };
	struct span address_and_control = SPAN("\xff\x03");
	if (span_starts(walk->rest, address_and_control))
		take(walk, address_and_control.len);
	bool is_short = walk->rest.len && walk->rest.data[0] & 1;
	const uint8_t *protocol = take(walk, is_short ? 1 : PPP_PROTOCOL_BYTES);
	if (!protocol)
		return ETHER_NONE;
	switch (is_short ? protocol[0] : load_be16(protocol)) {
	case PPP_IPV4:
		return ETHER_IPV4;
	case PPP_IPV6:
		return ETHER_IPV6;
	case PPP_MPLS:
	case PPP_MPLS_MULTICAST:
		return ETHER_MPLS;
	default:
		return ETHER_NONE;
	}
}

/* RFC 8300 2.2. */
static enum ether_type take_nsh(struct walk *walk)
{
	enum { BASE_BYTES = 8, WORDS = 0x3f };
	static const enum ether_type next_types[] = { ETHER_NONE,    ETHER_IPV4, ETHER_IPV6,
						      ETHER_BRIDGED, ETHER_NSH,	 ETHER_MPLS };
	size_t len = walk->rest.len >= BASE_BYTES ? (walk->rest.data[1] & WORDS) * 4 : 0;
	const uint8_t *nsh = take(walk, max_u64(len, BASE_BYTES));
	return nsh && nsh[3] < COUNT_OF(next_types) ? next_types[nsh[3]] : ETHER_NONE;
}

enum ether_type link_take_shim(struct walk *walk, enum ether_type type)
{
	switch (type) {
	case ETHER_BRIDGED:
		return take_typed(walk, ETHERNET_BYTES);
	case ETHER_VLAN:
	case ETHER_QINQ:
	case ETHER_QINQ_OLD:
		return take_vlan(walk);
	case ETHER_VN_TAG:
		return take_typed(walk, VN_TAG_BYTES);
	case ETHER_E_TAG:
		return take_typed(walk, E_TAG_BYTES);
	case ETHER_BACKBONE:
		return take_before_frame(walk, BACKBONE_BYTES);
	case ETHER_FABRIC_PATH:
		return take_before_frame(walk, FABRIC_PATH_BYTES);
	case ETHER_MPLS:
	case ETHER_MPLS_MULTICAST:
		return take_mpls(walk);
	case ETHER_PPPOE:
		return take(walk, PPPOE_BYTES) ? ETHER_PPP : ETHER_NONE;
	case ETHER_PPP:
		return take_ppp(walk);
	case ETHER_NSH:
		return take_nsh(walk);
	default:
		if (type <= MAX_ETHER_LENGTH)
			return take_snap(walk);
		return type == walk->decoder->settings->decode_vlan_type ? take_vlan(walk) : ETHER_NONE;
	}
}

enum ether_type link_enter(struct walk *walk)
{
	switch ((enum link_type)walk->packet->link) {
	case LINK_ETHERNET:
		return take_typed(walk, ETHERNET_BYTES);
	case LINK_LOOPBACK: /* its address family differs between systems, so the IP version decides */
		return take(walk, LOOPBACK_BYTES) ? link_type_by_ip_version(walk) : ETHER_NONE;
	case LINK_RAW:
		return link_type_by_ip_version(walk);
	case LINK_COOKED:
		return take_typed(walk, COOKED_BYTES);
	case LINK_COOKED2:
		return take(walk, COOKED2_BYTES) ? load_be16(walk->packet->data) : ETHER_NONE;
	case LINK_PPP:
		return ETHER_PPP;
	case LINK_CISCO_HDLC:
		return take_typed(walk, CISCO_HDLC_BYTES);
	}
	return ETHER_NONE;
}

void link_decode(struct walk *walk, enum ether_type type)
{
	while (type != ETHER_IPV4 && type != ETHER_IPV6 && type != ETHER_NONE)
		type = link_take_shim(walk, type);
	if (type != ETHER_NONE)
		ip_decode(walk, type == ETHER_IPV4 ? 4 : 6);
	else if (!(walk->packet->flags & PACKET_MALFORMED))
		COUNT(walk->decoder->counters, decode_not_ip);
}
