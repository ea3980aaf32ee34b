/* Events in ICMP and ICMPv6 messages. The known types and codes are those that Suricata knows. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "decode/audit/audit.h"

enum { ANY_CODE = UINT8_MAX };

/* A run of types, and the highest code that they have. */
struct kind {
	uint8_t first, last, max_code;
};

static const struct kind icmpv4_kinds[] = {
	{ ICMP_ECHOREPLY, ICMP_ECHOREPLY },
	{ ICMP_DEST_UNREACH, ICMP_DEST_UNREACH, ICMP_PREC_CUTOFF },
	{ ICMP_SOURCE_QUENCH, ICMP_SOURCE_QUENCH },
	{ ICMP_REDIRECT, ICMP_REDIRECT, ICMP_REDIR_HOSTTOS },
	{ ICMP_ECHO, ICMP_ECHO },
	{ ICMP_ROUTERADVERT, ICMP_ROUTERADVERT, ANY_CODE },
	{ ICMP_TIME_EXCEEDED, ICMP_TIME_EXCEEDED, ICMP_EXC_FRAGTIME },
	{ ICMP_PARAMETERPROB, ICMP_ADDRESSREPLY },
};

static const struct kind icmpv6_kinds[] = {
	{ 1, 1, 6 },		/* destination unreachable */
	{ 2, 2 },		/* packet too big */
	{ 3, 3, 1 },		/* time exceeded */
	{ 4, 4, 2 },		/* parameter problem */
	{ 128, 137 },		/* echo, multicast listeners and neighbour discovery */
	{ 138, 140, 2 },	/* router renumbering and node information */
	{ 141, 149 },		/* inverse discovery, MLDv2, mobility and certification paths */
	{ 150, 153, ANY_CODE }, /* experimental mobility, and multicast routers */
	{ 154, 154 },		/* fast handovers */
	{ 155, 155, 3 },	/* RPL */
	{ 156, 159 },		/* locator updates, duplicate addresses and MPL */
};

static const struct kind *kind_of(const struct kind *kinds, size_t count, uint8_t type)
{
	for (const struct kind *kind = kinds; kind < kinds + count; kind++)
		if (type >= kind->first && type <= kind->last)
			return kind;
	return NULL;
}

static enum packet_event icmpv4_body_event(const uint8_t *icmp, struct span body)
{
	enum { TIMESTAMPS_BYTES = 12, ROUTER_COUNT = 4, ROUTER_WORDS = 5 };
	size_t needed = 0;
	switch (icmp[0]) {
	case ICMP_DEST_UNREACH:
	case ICMP_SOURCE_QUENCH:
	case ICMP_REDIRECT:
	case ICMP_TIME_EXCEEDED:
	case ICMP_PARAMETERPROB:
		if (body.len >= IPV4_BYTES && body.data[0] >> 4 != 4)
			return PACKET_EVENT_icmpv4_ipv4_unknown_ver;
		needed = body.len ? IPV4_BYTES : 0;
		break;
	case ICMP_TIMESTAMP:
	case ICMP_TIMESTAMPREPLY:
		needed = TIMESTAMPS_BYTES;
		break;
	case ICMP_ROUTERADVERT:
		needed = (size_t)icmp[ROUTER_COUNT] * icmp[ROUTER_WORDS] * 4;
		break;
	default:
		break;
	}
	return body.len < needed ? PACKET_EVENT_icmpv4_ipv4_trunc_pkt : PACKET_EVENT_none;
}

void audit_icmpv4(const struct audit *audit, struct span bytes)
{
	const uint8_t *icmp = span_take(&bytes, ICMP_BYTES);
	const struct kind *kind = icmp ? kind_of(icmpv4_kinds, COUNT_OF(icmpv4_kinds), icmp[0]) : NULL;
	if (!icmp)
		RAISE(audit->events, icmpv4_pkt_too_small);
	else if (!kind)
		RAISE(audit->events, icmpv4_unknown_type);
	else if (icmp[1] > kind->max_code)
		RAISE(audit->events, icmpv4_unknown_code);
	else
		packet_events_add(audit->events, icmpv4_body_event(icmp, bytes));
}

/* RFC 4443 2.1. */
static enum packet_event icmpv6_type_event(uint8_t type)
{
	enum { ERROR_EXPERIMENTS = 100, INFO_EXPERIMENTS = 200, ERROR_EXPANSION = 127 };
	if (type / 2 == ERROR_EXPERIMENTS / 2 || type / 2 == INFO_EXPERIMENTS / 2)
		return PACKET_EVENT_icmpv6_experimentation_type;
	return !type || type == ERROR_EXPANSION ? PACKET_EVENT_icmpv6_unknown_type
						: PACKET_EVENT_icmpv6_unassigned_type;
}

static bool is_known_code(const struct kind *kind, const uint8_t *icmp)
{
	enum { RENUMBERING_RESET = 255, RPL = 155, RPL_SECURE = 0x80, RPL_CONSISTENCY_CHECK = 0x8a };
	if (icmp[0] == RPL) /* RFC 6550 6 */
		return (icmp[1] & ~RPL_SECURE) <= kind->max_code || icmp[1] == RPL_CONSISTENCY_CHECK;
	return icmp[1] <= kind->max_code ||
	       (icmp[0] == ICMP6_ROUTER_RENUMBERING && icmp[1] == RENUMBERING_RESET);
}

void audit_icmpv6(const struct audit *audit, uint8_t hop_limit, struct span bytes)
{
	const uint8_t *icmp = span_take(&bytes, ICMP_BYTES);
	const struct kind *kind = icmp ? kind_of(icmpv6_kinds, COUNT_OF(icmpv6_kinds), icmp[0]) : NULL;
	if (!icmp)
		RAISE(audit->events, icmpv6_pkt_too_small);
	else if (!kind)
		packet_events_add(audit->events, icmpv6_type_event(icmp[0]));
	else if (!is_known_code(kind, icmp))
		RAISE(audit->events, icmpv6_unknown_code);
	else if (icmp[0] <= ICMP6_PARAM_PROB && bytes.len < IPV6_BYTES)
		RAISE(audit->events, icmpv6_ipv6_trunc_pkt);
	else if (icmp[0] <= ICMP6_PARAM_PROB && bytes.data[0] >> 4 != 6)
		RAISE(audit->events, icmpv6_ipv6_unknown_version);
	if (icmp && icmp[0] >= MLD_LISTENER_QUERY && icmp[0] <= MLD_LISTENER_REDUCTION && hop_limit != 1)
		RAISE(audit->events, icmpv6_mld_message_with_invalid_hl);
}
