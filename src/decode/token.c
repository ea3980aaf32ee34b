#include "decode/token.h"

#include "decode/decode.h"
#include "decode/tcp_options.h"

enum { EXPERIMENT = 30, IPV4_NOP = 1, VLAN_TAG_BYTES = 4, LEAD_BYTES = TOKEN_OPTION_BYTES - TOKEN_BYTES };

/* What comes before the token. In IPv6 the first byte is the next header. */
static const uint8_t lead_v4[LEAD_BYTES] = { IPV4_NOP, IPV4_NOP, EXPERIMENT, 2 + TOKEN_BYTES };
static const uint8_t lead_v6[LEAD_BYTES] = { 0, TOKEN_OPTION_BYTES / 8 - 1, EXPERIMENT, TOKEN_BYTES };

static size_t ip_header_len(const struct packet *packet)
{
	return packet->ip_version == 4 ? IPV4_BYTES : IPV6_BYTES;
}

static uint8_t *length_field(const struct packet *packet)
{
	return packet->data + packet->l3 + (packet->ip_version == 4 ? IPV4_LENGTH : IPV6_LENGTH);
}

/* Other link headers, such as PPPoE's, may hold a length of their own. */
static bool is_plain(const struct packet *packet, size_t option_len)
{
	const unsigned unplain = PACKET_FRAGMENT | PACKET_REBUILT | PACKET_TUNNEL | PACKET_INNER |
				 PACKET_CUT | PACKET_MALFORMED;
	const unsigned tags = !!packet->vlan[0] + !!packet->vlan[1];
	return packet_is_sound(packet) && !(packet->flags & unplain) &&
	       (packet->ip_proto == IPPROTO_TCP || packet->ip_proto == IPPROTO_UDP) &&
	       (!packet->l3 || packet->l3 == ETHERNET_BYTES + tags * VLAN_TAG_BYTES) &&
	       packet->l4 == packet->l3 + ip_header_len(packet) + option_len &&
	       load_be16(length_field(packet));
}

static size_t largest_segment(const struct packet *syn)
{
	struct span options = tcp_options(syn->data + syn->l4), option;
	while (tcp_option_take(&options, &option))
		if (option.data[0] == TCP_OPTION_MSS && option.len == 2 + sizeof(uint16_t))
			return TCP_BYTES + load_be16(option.data + 2);
	return 0;
}

bool token_has_room(const struct packet *packet, unsigned mtu)
{
	if (!is_plain(packet, 0))
		return false;
	size_t len = packet->len - packet->l4;
	if (packet->ip_proto == IPPROTO_TCP && packet->tcp_flags & TCP_SYN)
		len = max_u64(len, largest_segment(packet));
	return ip_header_len(packet) + TOKEN_OPTION_BYTES + len <= mtu;
}

const uint8_t *token_find(const struct packet *packet)
{
	if (!is_plain(packet, TOKEN_OPTION_BYTES))
		return NULL;
	const uint8_t *option = packet->data + packet->l4 - TOKEN_OPTION_BYTES;
	const bool is_token = packet->ip_version == 4
				      ? memcmp(option, lead_v4, LEAD_BYTES) == 0
				      : packet->data[packet->l3 + IPV6_NEXT] == IPPROTO_DSTOPTS &&
						memcmp(option + 1, lead_v6 + 1, LEAD_BYTES - 1) == 0;
	return is_token ? option + LEAD_BYTES : NULL;
}

/* Opens a gap after the IP header, or closes it. */
static void grow(struct packet *packet, int by)
{
	packet->data = memmove(packet->data - by, packet->data, packet->l3 + ip_header_len(packet));
	packet->len += (uint32_t)by;
	packet->l4 = (uint16_t)(packet->l4 + by);
	packet->payload = (uint16_t)(packet->payload + by);
	wire_put16(length_field(packet), (uint16_t)(load_be16(length_field(packet)) + by));
	uint8_t *ip = packet->data + packet->l3;
	if (packet->ip_version == 4)
		ip[0] = (uint8_t)(ip[0] + by / 4);
	else
		ip[IPV6_NEXT] = by > 0 ? IPPROTO_DSTOPTS : packet->ip_proto;
}

void token_insert(struct packet *packet, const uint8_t token[TOKEN_BYTES])
{
	grow(packet, TOKEN_OPTION_BYTES);
	uint8_t *option = packet->data + packet->l4 - TOKEN_OPTION_BYTES;
	memcpy(option, packet->ip_version == 4 ? lead_v4 : lead_v6, LEAD_BYTES);
	memcpy(option + LEAD_BYTES, token, TOKEN_BYTES);
	if (packet->ip_version == 6)
		option[0] = packet->ip_proto;
	checksum_mend_ip(packet);
}

void token_remove(struct packet *packet)
{
	grow(packet, -TOKEN_OPTION_BYTES);
	checksum_mend_ip(packet);
}
