/* Events in an IPv4 header and its options (RFC 791). */
#include <netinet/ip.h>

#include "decode/audit/audit.h"

enum { OPTION_QUICK_START = 0x19, OPTION_EXTENDED_SECURITY = 0x85, OPTION_CIPSO = 0x86 };

static const struct option_kind {
	uint8_t type, min_len, max_len;
} option_kinds[] = {
	{ IPOPT_RR, 3, MAX_IPOPTLEN },
	{ IPOPT_LSRR, 3, MAX_IPOPTLEN },
	{ IPOPT_SSRR, 3, MAX_IPOPTLEN },
	{ IPOPT_TS, 5, MAX_IPOPTLEN },
	{ IPOPT_SEC, 3, MAX_IPOPTLEN },
	{ OPTION_EXTENDED_SECURITY, 3, MAX_IPOPTLEN },
	{ OPTION_CIPSO, 10, MAX_IPOPTLEN },
	{ OPTION_QUICK_START, 8, MAX_IPOPTLEN },
	{ IPOPT_SATID, 4, 4 },
	{ IPOPT_RA, 4, 4 },
};

/* The pointer counts from 1, and names the next free slot or the byte after the option. */
static bool has_sound_pointer(struct span option, unsigned first_slot, unsigned slot_bytes)
{
	const unsigned pointer = option.data[IPOPT_OFFSET];
	return pointer >= first_slot && (pointer - first_slot) % slot_bytes == 0 && pointer <= option.len + 1;
}

/* After the domain come tags, each with a type and a length. */
static bool has_sound_tags(struct span option)
{
	enum { TAGS_AT = 6, MIN_TAG_BYTES = 4 };
	enum { KNOWN_TAGS = 1 << 1 | 1 << 2 | 1 << 5 | 1 << 6 | 1 << 7, FREE_FORM = 7 };
	span_take(&option, TAGS_AT);
	while (option.len) {
		const uint8_t *tag = option.len >= 2 && option.data[1] >= MIN_TAG_BYTES
					     ? span_take(&option, option.data[1])
					     : NULL;
		if (!tag || tag[0] > FREE_FORM || !(KNOWN_TAGS & 1 << tag[0]) ||
		    (tag[0] != FREE_FORM && tag[2]))
			return false;
	}
	return true;
}

static bool is_well_formed(struct span option)
{
	enum { FIRST_ADDRESS = 4, FIRST_STAMP = 5, STAMP_KIND_AT = 3, STAMP_KIND = 0x0f };
	switch (option.data[0]) {
	case IPOPT_RR:
	case IPOPT_LSRR:
	case IPOPT_SSRR:
		return has_sound_pointer(option, FIRST_ADDRESS, sizeof(struct in_addr));
	case IPOPT_TS: {
		const unsigned kind = option.data[STAMP_KIND_AT] & STAMP_KIND;
		return has_sound_pointer(option, FIRST_STAMP,
					 kind == IPOPT_TS_TSANDADDR || kind == IPOPT_TS_PRESPEC ? 8 : 4);
	}
	case OPTION_CIPSO:
		return has_sound_tags(option);
	default:
		return true;
	}
}

/* `seen` has a bit for each row of `option_kinds`. */
static bool audit_option(struct packet_events *events, struct span option, unsigned *seen)
{
	size_t row = 0;
	while (row < COUNT_OF(option_kinds) && option_kinds[row].type != option.data[0])
		row++;
	if (row == COUNT_OF(option_kinds))
		return RAISE(events, ipv4_opt_invalid);
	if (*seen & 1U << row)
		return RAISE(events, ipv4_opt_duplicate);
	if (option.len < option_kinds[row].min_len || option.len > option_kinds[row].max_len)
		return RAISE(events, ipv4_opt_invalid_len);
	if (!is_well_formed(option))
		return RAISE(events, ipv4_opt_malformed);
	*seen |= 1U << row;
	return true;
}

/* False if their lengths do not add up. */
static bool audit_options(struct packet_events *events, struct span options)
{
	unsigned seen = 0;
	if (options.len % 8)
		RAISE(events, ipv4_opt_pad_required);
	while (options.len && options.data[0] != IPOPT_EOL) {
		if (options.data[0] == IPOPT_NOP) {
			span_take(&options, 1);
			continue;
		}
		if (options.len < 2)
			return !RAISE(events, ipv4_opt_eol_required);
		const struct span option = { options.data, options.data[IPOPT_OLEN] };
		if (option.len < 2 || !span_take(&options, option.len))
			return RAISE(events, ipv4_opt_invalid_len);
		audit_option(events, option, &seen);
	}
	return true;
}

static bool audit_header(struct packet_events *events, struct span bytes)
{
	const uint8_t *ip = bytes.data;
	if (bytes.len < IPV4_BYTES)
		return RAISE(events, ipv4_pkt_too_small);
	if (ip[0] >> 4 != 4)
		return RAISE(events, ipv4_wrong_ip_version);
	if (ipv4_header_len(ip) < IPV4_BYTES)
		return RAISE(events, ipv4_hlen_too_small);
	if (load_be16(ip + IPV4_LENGTH) < ipv4_header_len(ip))
		return RAISE(events, ipv4_iplen_smaller_than_hlen);
	if (load_be16(ip + IPV4_LENGTH) > bytes.len)
		return RAISE(events, ipv4_trunc_pkt);
	return audit_options(events, (struct span){ ip + IPV4_BYTES, ipv4_header_len(ip) - IPV4_BYTES });
}

void audit_ipv4(const struct audit *audit, struct span bytes)
{
	if (!audit_header(audit->events, bytes))
		return;
	const uint8_t *ip = bytes.data;
	const struct span payload = { ip + ipv4_header_len(ip),
				      load_be16(ip + IPV4_LENGTH) - ipv4_header_len(ip) };
	const unsigned place = load_be16(ip + IPV4_FRAGMENT);
	if (place & (IPV4_MORE | IPV4_OFFSET)) {
		if (IPV4_BYTES + (size_t)(place & IPV4_OFFSET) * 8 + payload.len > UINT16_MAX)
			RAISE(audit->events, ipv4_frag_pkt_too_large);
	} else if (ip[IPV4_PROTOCOL] == IPPROTO_ICMP) {
		audit_icmpv4(audit, payload);
	} else if (ip[IPV4_PROTOCOL] == IPPROTO_ICMPV6) {
		RAISE(audit->events, ipv4_icmpv6);
	} else {
		audit_transport(audit, ip[IPV4_PROTOCOL], payload);
	}
}
