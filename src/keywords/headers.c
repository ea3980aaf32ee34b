/* Tests on a packet's headers that are more than one comparison. */
#include "keywords/headers.h"

#include "keywords/builder.h"

enum bits_mode { BITS_EXACTLY, BITS_ALL, BITS_ANY, BITS_NOT_ALL, BITS_NONE };
enum { ANY_OPTION = -1, ANY_NUMBER = -1, RPC_CALL_BYTES = 24, RPC_RECORD_MARK_BYTES = 4, RPC_VERSION = 2 };

struct bits {
	uint8_t wanted, ignored;
	enum bits_mode mode;
};

struct rpc {
	int64_t wanted[3]; /* program, version, procedure */
};

struct checksum {
	uint8_t ip_version, ip_proto; /* a protocol of 0 means the IP header */
	bool wants_valid;
};

static bool packet_check(struct builder *builder, check_fn *test, const void *data)
{
	builder->rule->flags |= RULE_PACKET;
	return builder_check(builder, test, data);
}

static bool bits_have(const struct bits *bits, unsigned value)
{
	value &= ~bits->ignored;
	switch (bits->mode) {
	case BITS_ALL:
		return (value & bits->wanted) == bits->wanted;
	case BITS_ANY:
		return value & bits->wanted;
	case BITS_NOT_ALL:
		return (value & bits->wanted) != bits->wanted;
	case BITS_NONE:
		return !(value & bits->wanted);
	default:
		return value == bits->wanted;
	}
}

/* `letters` name the bits from the lowest up. In TCP, 1 and 2 are old names for C and E. */
static bool bits_parse(struct builder *builder, const char *text, const char *letters, struct bits *bits)
{
	static const char modes[] = "+*!";
	uint8_t *target = &bits->wanted;
	for (; *text; text++) {
		const char *letter = strchr(letters, *text == '1'   ? 'c'
						     : *text == '2' ? 'e'
								    : ascii_lower(*text));
		if (letter)
			*target |= 1 << (letter - letters);
		else if (strchr(modes, *text))
			bits->mode = BITS_ALL + (strchr(modes, *text) - modes);
		else if (*text == ',')
			target = &bits->ignored;
		else if (*text != '0' && *text != '"' && !is_blank(*text))
			return REFUSE(builder, "`%c` is not a flag", *text);
	}
	if (bits->mode == BITS_NOT_ALL && builder->rule->dialect != DIALECT_SURICATA)
		bits->mode = BITS_NONE;
	return true;
}

static bool flags_test(const void *bits, const struct match *match)
{
	return match->packet && header_transport(match->packet, IPPROTO_TCP).len &&
	       bits_have(bits, match->packet->tcp_flags);
}

static bool flags_parse(struct builder *builder, char *value)
{
	struct bits *bits = BUILDER_NEW(builder, struct bits);
	if (!bits_parse(builder, value, "fsrpauec", bits))
		return false;
	if (bits->mode == BITS_EXACTLY || bits->mode == BITS_ALL) {
		builder->rule->tcp_flags_mask = bits->mode == BITS_ALL ? bits->wanted : ~bits->ignored;
		builder->rule->tcp_flags = bits->wanted & builder->rule->tcp_flags_mask;
	}
	return packet_check(builder, flags_test, bits);
}

static bool fragbits_test(const void *bits, const struct match *match)
{
	return match->packet && match->packet->ip_version == 4 &&
	       bits_have(bits, header_ipv4(match->packet).data[6] >> 5);
}

static bool fragbits_parse(struct builder *builder, char *value)
{
	struct bits *bits = BUILDER_NEW(builder, struct bits);
	return bits_parse(builder, value, "mdr", bits) && packet_check(builder, fragbits_test, bits);
}

static bool ipopts_test(const void *data, const struct match *match)
{
	int kind = *(const int *)data;
	struct span header = match->packet ? header_ipv4(match->packet) : (struct span){ 0 };
	return kind == ANY_OPTION ? header.len > MIN_IPV4_HEADER
				  : header_option(header, MIN_IPV4_HEADER, kind).len > 0;
}

static bool ipopts_parse(struct builder *builder, char *value)
{
	static const char names[] = "any eol nop rr ts sec lsrr lsrre esec satid ssrr";
	static const int kinds[] = { ANY_OPTION, 0, 1, 7, 68, 130, 131, 132, 133, 136, 137 };
	int choice = syntax_choice(value, names);
	return choice >= 0 ? packet_check(builder, ipopts_test, &kinds[choice])
			   : REFUSE(builder, "it must be one of: %s", names);
}

static bool sameip_test(const void *data, const struct match *match)
{
	return match->source == match->destination;
}

static bool sameip_parse(struct builder *builder, char *value)
{
	return packet_check(builder, sameip_test, NULL);
}

static bool version_parse(struct builder *builder, char *value)
{
	struct rule *rule = builder->rule;
	uint8_t version = syntax_is(value, "ipv4 ip4") ? 4 : 6;
	if (!syntax_is(value, "ipv4 ip4 ipv6 ip6"))
		return REFUSE(builder, "it must be ipv4 or ipv6");
	if (rule->ip_version && rule->ip_version != version)
		return REFUSE(builder, "the rule is already for the other version");
	rule->ip_version = version;
	return true;
}

/* RFC 5531, sections 9 and 11. */
static bool rpc_test(const void *data, const struct match *match)
{
	const struct rpc *rpc = data;
	if (!match->packet || !(match->packet->flags & PACKET_TRANSPORT))
		return false;
	struct span payload = packet_payload(match->packet);
	if (match->packet->ip_proto == IPPROTO_TCP)
		span_take(&payload, RPC_RECORD_MARK_BYTES);
	const uint8_t *call = span_take(&payload, RPC_CALL_BYTES);
	if (!call || load_be32(call + 4) || load_be32(call + 8) != RPC_VERSION)
		return false;
	for (size_t i = 0; i < COUNT_OF(rpc->wanted); i++)
		if (rpc->wanted[i] != ANY_NUMBER && rpc->wanted[i] != load_be32(call + 12 + 4 * i))
			return false;
	return true;
}

static bool rpc_parse(struct builder *builder, char *value)
{
	struct rpc *rpc = BUILDER_NEW(builder, struct rpc);
	for (size_t i = 0; i < COUNT_OF(rpc->wanted); i++) {
		const char *text = syntax_next(&value, ",");
		rpc->wanted[i] = ANY_NUMBER;
		if ((!i || (text && !syntax_is(text, "*"))) &&
		    !syntax_number(text, 0, UINT32_MAX, &rpc->wanted[i], builder->error))
			return false;
	}
	return value ? REFUSE(builder, "it takes a program, a version and a procedure")
		     : packet_check(builder, rpc_test, rpc);
}

static uint64_t words_sum(const uint8_t *bytes, size_t len)
{
	uint64_t sum = len % 2 ? bytes[len - 1] << 8 : 0;
	for (size_t i = 0; i + 1 < len; i += 2)
		sum += load_be16(bytes + i);
	return sum;
}

/* RFC 1071. The decoder's verdict will not do: it covers all layers at once, and -k turns it off. */
static bool checksum_test(const void *data, const struct match *match)
{
	const struct checksum *checksum = data;
	const struct packet *packet = match->packet;
	if (!packet || packet->ip_version != checksum->ip_version)
		return false;
	struct span covered =
		checksum->ip_proto ? header_transport(packet, checksum->ip_proto) : header_ipv4(packet);
	if (!covered.len)
		return false;
	if (checksum->ip_proto == IPPROTO_UDP && packet->ip_version == 4 && !load_be16(covered.data + 6))
		return checksum->wants_valid;
	covered.len += checksum->ip_proto ? packet->payload_len : 0;
	uint64_t sum = words_sum(covered.data, covered.len);
	if (checksum->ip_proto && checksum->ip_proto != IPPROTO_ICMP) {
		const uint8_t *ip = packet->data + packet->l3;
		sum += (packet->ip_version == 4 ? words_sum(ip + 12, 8) : words_sum(ip + 8, 32)) +
		       checksum->ip_proto + covered.len;
	}
	return (sum % UINT16_MAX == 0) == checksum->wants_valid;
}

static bool checksum_parse(struct builder *builder, char *value)
{
	struct checksum *checksum = pool_copy(builder->pool, builder->keyword->data, sizeof *checksum);
	int choice = syntax_choice(syntax_unquote(value), "invalid valid");
	checksum->wants_valid = choice > 0;
	return choice >= 0 ? packet_check(builder, checksum_test, checksum)
			   : REFUSE(builder, "it must be valid or invalid");
}

#define CHECKSUM(name, version, protocol)                                                                    \
	{                                                                                                    \
		name, IN_SURICATA, TAKES_VALUE, checksum_parse, "whether that checksum is valid",            \
			&(const struct checksum)                                                             \
		{                                                                                            \
			version, protocol                                                                    \
		}                                                                                            \
	}

const struct keyword header_keywords[] = {
	{ "flags", IN_ALL, TAKES_VALUE, flags_parse, "the TCP flags" },
	{ "tcp.flags", IN_SURICATA, TAKES_VALUE, flags_parse, "the same" },
	{ "fragbits", IN_ALL, TAKES_VALUE, fragbits_parse, "the IPv4 flags" },
	{ "ipopts", IN_ALL, TAKES_VALUE, ipopts_parse, "an IPv4 option is present" },
	{ "sameip", IN_SURICATA | IN_SNORT2, TAKES_NOTHING, sameip_parse,
	  "source and destination are one address" },
	{ "l3_proto", IN_SURICATA, TAKES_VALUE, version_parse, "the IP version" },
	{ "rpc", IN_ALL, TAKES_VALUE, rpc_parse, "a Sun RPC call's program, version and procedure" },
	CHECKSUM("ipv4-csum", 4, 0),
	CHECKSUM("tcpv4-csum", 4, IPPROTO_TCP),
	CHECKSUM("tcpv6-csum", 6, IPPROTO_TCP),
	CHECKSUM("udpv4-csum", 4, IPPROTO_UDP),
	CHECKSUM("udpv6-csum", 6, IPPROTO_UDP),
	CHECKSUM("icmpv4-csum", 4, IPPROTO_ICMP),
	CHECKSUM("icmpv6-csum", 6, IPPROTO_ICMPV6),
	{ 0 },
};
