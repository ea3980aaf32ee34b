/*
 * Tunnels: which packets carry another, and the headers between the two.
 *
 * Any program may use any UDP port, so a tunnel in UDP is a guess until its inside bears it out. A datagram
 * that refutes the guess is plain UDP, and not malformed.
 */
#include "decode/decode.h"
#include "decode/layers.h"

/* Takes a tunnel's header and says what follows. */
typedef enum ether_type tunnel_fn(struct walk *walk);

static const uint8_t *take(struct walk *walk, size_t len)
{
	return walk_take(walk, len, COUNTER_malformed_tunnel);
}

static enum ether_type enter_ipv4(struct walk *walk)
{
	return ETHER_IPV4;
}

static enum ether_type enter_ipv6(struct walk *walk)
{
	return ETHER_IPV6;
}

static enum ether_type enter_mpls(struct walk *walk)
{
	return ETHER_MPLS;
}

/* Types II and III start alike, with the VLAN that the mirrored frame was on. */
static const uint8_t *take_erspan(struct walk *walk, size_t len)
{
	enum { VLAN_ID = 0x0fff };
	const uint8_t *erspan = take(walk, len);
	if (erspan)
		walk->packet->vlan[0] = load_be16(erspan) & VLAN_ID;
	return erspan;
}

static enum ether_type enter_erspan2(struct walk *walk)
{
	enum { BYTES = 8 };
	return take_erspan(walk, BYTES) ? ETHER_BRIDGED : ETHER_NONE;
}

static enum ether_type enter_erspan3(struct walk *walk)
{
	enum { BYTES = 12, HAS_PLATFORM_HEADER = 1, PLATFORM_BYTES = 8 };
	enum { FRAME_TYPE_AT = 10, FRAME_TYPE = 0x7c, BARE_IP = 2 << 2 };
	const uint8_t *erspan = take_erspan(walk, BYTES);
	if (!erspan || (erspan[BYTES - 1] & HAS_PLATFORM_HEADER && !take(walk, PLATFORM_BYTES)))
		return ETHER_NONE;
	return (erspan[FRAME_TYPE_AT] & FRAME_TYPE) == BARE_IP ? link_type_by_ip_version(walk)
							       : ETHER_BRIDGED;
}

/* RFC 1701 4.1: entries of a 4-byte header and an address list, up to one with no addresses. */
static bool take_gre_route(struct walk *walk)
{
	enum { ENTRY_BYTES = 4, ENTRY_LENGTH = 3 };
	const uint8_t *entry;
	while ((entry = take(walk, ENTRY_BYTES)) && entry[ENTRY_LENGTH])
		if (!take(walk, entry[ENTRY_LENGTH]))
			return false;
	return entry;
}

/* RFC 1701, and version 1 as PPTP uses it (RFC 2637 4.1). */
static enum ether_type enter_gre(struct walk *walk)
{
	enum { HAS_ROUTE = 0x4000, HAS_KEY = 0x2000, HAS_SEQUENCE = 0x1000, HAS_ACK = 0x0080, VERSION = 7 };
	const uint8_t *gre = take(walk, GRE_BYTES);
	if (!gre)
		return ETHER_NONE;
	uint16_t flags = load_be16(gre);
	size_t words = !!(flags & (GRE_HAS_CHECKSUM | HAS_ROUTE)) + !!(flags & HAS_KEY) +
		       !!(flags & HAS_SEQUENCE) + ((flags & VERSION) == 1 && flags & HAS_ACK);
	if (!take(walk, words * 4) || (flags & HAS_ROUTE && !take_gre_route(walk)))
		return ETHER_NONE;
	if (!walk->rest.len) /* a bare acknowledgement, or a keep-alive */
		return ETHER_NONE;

	enum ether_type type = load_be16(gre + 2);
	if (type == ETHER_ERSPAN || type == ETHER_ERSPAN3) /* a switch may truncate what it mirrors */
		walk->packet->flags |= PACKET_MIRRORED | PACKET_CUT;
	if (type == ETHER_ERSPAN) /* type I has no sequence number, and no header of its own */
		return flags & HAS_SEQUENCE ? enter_erspan2(walk) : ETHER_BRIDGED;
	return type == ETHER_ERSPAN3 ? enter_erspan3(walk) : type;
}

/* RFC 7348 5. */
static enum ether_type enter_vxlan(struct walk *walk)
{
	enum { BYTES = 8, HAS_NETWORK_ID = 0x08 };
	const uint8_t *vxlan = span_take(&walk->rest, BYTES);
	return vxlan && vxlan[0] & HAS_NETWORK_ID ? ETHER_BRIDGED : ETHER_NONE;
}

/* RFC 8926 3.4. */
static enum ether_type enter_geneve(struct walk *walk)
{
	enum { BYTES = 8, VERSION = 0xc0, OPTION_WORDS = 0x3f };
	const uint8_t *geneve = span_take(&walk->rest, BYTES);
	if (!geneve || geneve[0] & VERSION || !span_take(&walk->rest, (geneve[0] & OPTION_WORDS) * 4))
		return ETHER_NONE;
	return load_be16(geneve + 2);
}

/* One end of a Teredo packet has its prefix, or else is link-local (RFC 4380 2.6 and 5.2.1). */
static bool has_teredo_address(const uint8_t *ip)
{
	enum { SOURCE = 8, DESTINATION = 24, TEREDO_PREFIX = 0x20010000, LINK_LOCAL = 0xfe80 };
	return load_be32(ip + SOURCE) == TEREDO_PREFIX || load_be32(ip + DESTINATION) == TEREDO_PREFIX ||
	       load_be16(ip + SOURCE) == LINK_LOCAL;
}

/* A DNS message with the right id looks like an IPv6 header. */
static bool may_be_dns(const struct packet *packet)
{
	enum { DNS_PORT = 53 };
	return packet->source_port == DNS_PORT || packet->destination_port == DNS_PORT;
}

/* RFC 4380 5.1.1. Peers talk on any port, so it is known by an IPv6 header that fits the datagram exactly. */
static ALWAYS_INLINE enum ether_type enter_teredo(struct walk *walk)
{
	enum { AUTHENTICATION_BYTES = 13, ORIGIN_BYTES = 8 };
	struct span *rest = &walk->rest;
	if (rest->len >= AUTHENTICATION_BYTES && load_be16(rest->data) == 1)
		span_take(rest, AUTHENTICATION_BYTES + rest->data[2] + rest->data[3]);
	if (rest->len >= ORIGIN_BYTES && load_be16(rest->data) == 0)
		span_take(rest, ORIGIN_BYTES);
	bool fits = rest->len >= IPV6_BYTES &&
		    load_be16(rest->data + IPV6_LENGTH) == rest->len + walk->lost - IPV6_BYTES &&
		    rest->data[0] >> 4 == 6;
	return fits && (!may_be_dns(walk->packet) || has_teredo_address(rest->data)) ? ETHER_IPV6
										     : ETHER_NONE;
}

static inline tunnel_fn *tunnel_in_udp(const struct settings *settings, const struct packet *packet)
{
	uint16_t port = packet->destination_port;
	if (port && port == settings->decode_vxlan_port)
		return enter_vxlan;
	if (port && port == settings->decode_geneve_port)
		return enter_geneve;
	return settings->decode_teredo && packet->ip_version == 4 ? enter_teredo : NULL;
}

static inline tunnel_fn *tunnel_of(const struct settings *settings, const struct packet *packet)
{
	switch (packet->ip_proto) {
	case IPPROTO_UDP:
		return tunnel_in_udp(settings, packet);
	case IPPROTO_IPIP:
		return enter_ipv4;
	case IPPROTO_IPV6:
		return enter_ipv6;
	case IPPROTO_GRE:
		return enter_gre;
	case IPPROTO_MPLS:
		return enter_mpls;
	default:
		return NULL;
	}
}

/* Anything may use a UDP port, so there the header must fit too. */
ALWAYS_INLINE bool tunnel_in_datagram(const struct decoder *decoder, struct packet *packet, struct span rest,
				      size_t lost)
{
	tunnel_fn *enter = tunnel_in_udp(decoder->settings, packet);
	/* Nearly every datagram is tried for Teredo, so that call is direct. */
	if (LIKELY(enter == enter_teredo))
		return enter_teredo(&(struct walk){ decoder, packet, rest, lost }) != ETHER_NONE;
	return enter && enter(&(struct walk){ decoder, packet, rest, lost }) != ETHER_NONE;
}

bool tunnel_recognise(const struct walk *walk)
{
	if (walk->packet->ip_proto == IPPROTO_UDP)
		return tunnel_in_datagram(walk->decoder, walk->packet, walk->rest, walk->lost);
	return tunnel_of(walk->decoder->settings, walk->packet);
}

/*
 * Whether a host could own the destination: IANA has assigned 2000::/3, fc00::/7, fe80::/9, multicast, and
 * the prefix of NAT64.
 */
static bool is_deliverable(const struct packet *packet)
{
	enum { NAT64_PREFIX = 0x0064ff9b };
	uint32_t prefix = (uint32_t)(packet_destination(packet) >> 96);
	return packet->ip_version == 4 || prefix >> 29 == 1 ||
	       (prefix >> 26 == 0x3f && prefix >> 23 != 0x1fc) || prefix == NAT64_PREFIX;
}

/* A guess falls only to what no receiver would accept. A fragment would be held, so it needs more proof. */
static bool guess_holds(const struct walk *walk)
{
	const unsigned doubtful = PACKET_GUESSED | PACKET_FRAGMENT;
	return !walk->is_refuted &&
	       ((walk->packet->flags & doubtful) != doubtful || is_deliverable(walk->packet));
}

bool decode_inner(const struct decoder *decoder, const struct packet *outer, struct packet *inner)
{
	size_t end = outer->flags & PACKET_TRANSPORT ? outer->payload + outer->payload_len : ip_end(outer);
	*inner = (struct packet){
		.data = outer->data,
		.frame = outer->frame,
		.time_us = outer->time_us,
		.len = end,
		.flags = PACKET_INNER | (outer->flags & (PACKET_CUT | PACKET_BAD_CHECKSUM | PACKET_MIRRORED)),
		.link = outer->link,
		.port = outer->port,
		.pair = outer->pair,
	};
	struct walk walk = { .decoder = decoder,
			     .packet = inner,
			     .rest = { outer->data + outer->payload, end - outer->payload },
			     .lost = outer->payload_lost,
			     .is_guess = outer->ip_proto == IPPROTO_UDP || outer->flags & PACKET_GUESSED };
	tunnel_fn *enter = tunnel_of(decoder->settings, outer);
	enum ether_type type = enter(&walk);
	if (enter == enter_teredo && type == ETHER_IPV6 && !has_teredo_address(walk.rest.data))
		inner->flags |= PACKET_GUESSED;
	walk.lost = 0;
	inner->l2 = (uint16_t)(walk.rest.data - outer->data);
	link_decode(&walk, type);
	if (!guess_holds(&walk))
		inner->ip_version = 0;
	if (inner->ip_version)
		COUNT(decoder->counters, decode_tunnel);
	return inner->ip_version;
}
