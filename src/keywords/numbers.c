/* Keywords that compare one number in a packet's headers. */
#include "keywords/builder.h"
#include "keywords/headers.h"

enum { ABSENT = -1, TCP_OPTION_MSS = 2, TCP_OPTION_SCALE = 3, ICMP6_TOO_BIG = 2, IPV6_FRAGMENT_BYTES = 8 };

struct header_number {
	int64_t (*read)(const struct packet *packet);
	/* Optional: tells the header stage what the comparison implies. */
	void (*imply)(struct rule *rule, const struct range *range);
	const char *names; /* words that stand for values: "name number ..." */
};

struct number_check {
	int64_t (*read)(const struct packet *packet);
	struct range range;
};

static int64_t field_read(struct span header, size_t offset, size_t size)
{
	if (header.len < offset + size)
		return ABSENT;
	const uint8_t *at = header.data + offset;
	return size == 1 ? *at : size == 2 ? load_be16(at) : load_be32(at);
}

static int64_t dsize_read(const struct packet *packet)
{
	return packet->payload_len;
}

static int64_t some_dsize_read(const struct packet *packet)
{
	return dsize_read(packet) ? dsize_read(packet) : ABSENT;
}

static int64_t ttl_read(const struct packet *packet)
{
	return packet->ttl;
}

static int64_t protocol_read(const struct packet *packet)
{
	return packet->ip_proto;
}

static int64_t tos_read(const struct packet *packet)
{
	return field_read(header_ipv4(packet), 1, 1);
}

static int64_t id_read(const struct packet *packet)
{
	return field_read(header_ipv4(packet), 4, 2);
}

/* In bytes. */
static int64_t fragment_offset_read(const struct packet *packet)
{
	if (packet->ip_version == 4)
		return (field_read(header_ipv4(packet), 6, 2) & 0x1fff) * 8;
	if (packet->flags & PACKET_FRAGMENT)
		return load_be16(packet->data + packet->payload - IPV6_FRAGMENT_BYTES + 2) & ~7;
	return ABSENT;
}

static int64_t seq_read(const struct packet *packet)
{
	return field_read(header_transport(packet, IPPROTO_TCP), 4, 4);
}

static int64_t ack_read(const struct packet *packet)
{
	return field_read(header_transport(packet, IPPROTO_TCP), 8, 4);
}

static int64_t window_size_read(const struct packet *packet)
{
	return field_read(header_transport(packet, IPPROTO_TCP), 14, 2);
}

static int64_t mss_read(const struct packet *packet)
{
	return field_read(
		header_option(header_transport(packet, IPPROTO_TCP), MIN_TCP_HEADER, TCP_OPTION_MSS), 2, 2);
}

static int64_t window_scale_read(const struct packet *packet)
{
	return field_read(
		header_option(header_transport(packet, IPPROTO_TCP), MIN_TCP_HEADER, TCP_OPTION_SCALE), 2, 1);
}

static int64_t itype_read(const struct packet *packet)
{
	return field_read(header_icmp(packet), 0, 1);
}

static int64_t icode_read(const struct packet *packet)
{
	return field_read(header_icmp(packet), 1, 1);
}

/* Only queries and their replies have an identifier and a sequence number (RFC 792, RFC 950, RFC 4443). */
static struct span query_header(const struct packet *packet)
{
	int64_t type = itype_read(packet);
	bool is_query = packet->ip_version == 4 ? type == 0 || type == 8 || (type >= 13 && type <= 18)
						: type == 128 || type == 129;
	return is_query ? header_icmp(packet) : (struct span){ 0 };
}

static int64_t icmp_id_read(const struct packet *packet)
{
	return field_read(query_header(packet), 4, 2);
}

static int64_t icmp_seq_read(const struct packet *packet)
{
	return field_read(query_header(packet), 6, 2);
}

static int64_t mtu_read(const struct packet *packet)
{
	struct span header = header_transport(packet, IPPROTO_ICMPV6);
	return field_read(header, 0, 1) == ICMP6_TOO_BIG ? field_read(header, 4, 4) : ABSENT;
}

static void dsize_imply(struct rule *rule, const struct range *range)
{
	rule->min_dsize = max_u64(rule->min_dsize, min_u64(range->least, UINT32_MAX));
	rule->max_dsize = min_u64(rule->max_dsize, range->most);
}

static void itype_imply(struct rule *rule, const struct range *range)
{
	if (range->least == range->most && range->most <= UINT8_MAX)
		rule->icmp_type = (int16_t)range->most;
}

static void protocol_imply(struct rule *rule, const struct range *range)
{
	if (range->least == range->most && range->most <= UINT8_MAX)
		rule->only_ip_proto = (int16_t)range->most;
}

static bool number_test(const void *data, const struct match *match)
{
	const struct number_check *check = data;
	int64_t number = match->packet && match->packet->ip_version ? check->read(match->packet) : ABSENT;
	return number != ABSENT && range_has(&check->range, number);
}

/* Puts its number in place of a name, which is never shorter. */
static void name_resolve(char *value, const char *names)
{
	char *name = syntax_trim(value + strspn(value, "!<>="));
	int place = syntax_choice(name, names);
	if (place < 0 || place % 2)
		return;
	struct span rest = span_of(names), number = { 0 };
	for (int i = 0; i <= place + 1; i++)
		number = span_word(&rest);
	memcpy(name, number.data, number.len);
	name[number.len] = '\0';
}

static bool number_parse(struct builder *builder, char *value)
{
	const struct header_number *number = builder->keyword->data;
	struct number_check *check = BUILDER_NEW(builder, struct number_check);
	enum dialect dialect = builder->rule->dialect;
	check->read = number->read;
	value = syntax_unquote(value);
	name_resolve(value, number->names);
	bool inclusive = dialect == DIALECT_SNORT2 && number->read == dsize_read;
	if (!range_parse(value, dialect, inclusive, &check->range, builder->error))
		return false;
	if (number->imply && range_is_interval(&check->range))
		number->imply(builder->rule, &check->range);
	/* In Suricata, `dsize:!5` is of packets that have a payload. */
	if (number->read == dsize_read && check->range.negated && dialect == DIALECT_SURICATA) {
		check->read = some_dsize_read;
		builder->rule->min_dsize = max_u64(builder->rule->min_dsize, 1);
	}
	if (number->read == protocol_read)
		builder->steady_check_count++;
	else
		builder->rule->flags |= RULE_PACKET;
	return builder_check(builder, number_test, check);
}

#define PROTOCOL_NAMES                                                                                       \
	"icmp 1 igmp 2 ipencap 4 tcp 6 egp 8 udp 17 ipv6 41 rsvp 46 gre 47 esp 50 ah 51 ipv6-icmp 58 eigrp " \
	"88 "                                                                                                \
	"ospf 89 pim 103 vrrp 112 l2tp 115 sctp 132"
#define NUMBER_ROW(names, dialects, help, ...)                                                               \
	{                                                                                                    \
		names, dialects, TAKES_VALUE, number_parse, help, &(const struct header_number)              \
		{                                                                                            \
			__VA_ARGS__                                                                          \
		}                                                                                            \
	}

const struct keyword number_keywords[] = {
	NUMBER_ROW("dsize", IN_ALL, "the payload's length", dsize_read, dsize_imply),
	NUMBER_ROW("ttl", IN_ALL, "the time to live, or hop limit", ttl_read),
	NUMBER_ROW("tos", IN_ALL, "the IPv4 type of service", tos_read),
	NUMBER_ROW("id", IN_ALL, "the IPv4 identification", id_read),
	NUMBER_ROW("ip_proto", IN_ALL, "the protocol that IP carries", protocol_read, protocol_imply,
		   PROTOCOL_NAMES),
	NUMBER_ROW("fragoffset", IN_ALL, "a fragment's offset in bytes", fragment_offset_read),
	NUMBER_ROW("seq", IN_ALL, "the TCP sequence number", seq_read),
	NUMBER_ROW("tcp.seq", IN_SURICATA, "the same", seq_read),
	NUMBER_ROW("ack", IN_ALL, "the TCP acknowledgement number", ack_read),
	NUMBER_ROW("tcp.ack", IN_SURICATA, "the same", ack_read),
	NUMBER_ROW("window", IN_ALL, "the TCP window, unscaled", window_size_read),
	NUMBER_ROW("tcp.window", IN_SURICATA, "the same", window_size_read),
	NUMBER_ROW("tcp.mss", IN_SURICATA, "the TCP maximum segment size", mss_read),
	NUMBER_ROW("tcp.wscale", IN_SURICATA, "the TCP window scale option", window_scale_read),
	NUMBER_ROW("itype", IN_ALL, "the ICMP type", itype_read, itype_imply),
	NUMBER_ROW("icode", IN_ALL, "the ICMP code", icode_read),
	NUMBER_ROW("icmp_id", IN_ALL, "an ICMP query's identifier", icmp_id_read),
	NUMBER_ROW("icmp_seq", IN_ALL, "its sequence number", icmp_seq_read),
	NUMBER_ROW("icmpv6.mtu", IN_SURICATA, "the MTU in a Packet Too Big message", mtu_read),
	{ 0 },
};
