#include "decode/craft.h"

#include "base/heap.h"
#include "decode/sum.h"
#include "decode/wire.h"

struct settings craft_settings;
struct counters craft_counters;
const struct decoder craft_decoder = { &craft_settings, &craft_counters };

int craft_reset(void **state)
{
	craft_settings = settings_default;
	craft_counters = (struct counters){ 0 };
	return 0;
}

void craft_start(struct craft *craft, struct span payload)
{
	craft->len = 0;
	craft_push(craft, payload);
}

void craft_push(struct craft *craft, struct span header)
{
	assert_true(craft->len + header.len <= MAX_CRAFT_BYTES);
	memmove(craft->bytes + header.len, craft->bytes, craft->len);
	memcpy(craft->bytes, header.data, header.len);
	craft->len += header.len;
}

static uint8_t *push_zeros(struct craft *craft, size_t len)
{
	static const uint8_t zeros[IPV6_BYTES];
	craft_push(craft, (struct span){ zeros, len });
	return craft->bytes;
}

void craft_tcp(struct craft *craft, uint8_t flags)
{
	uint8_t *tcp = push_zeros(craft, TCP_BYTES);
	wire_put16(tcp, CRAFT_SOURCE_PORT);
	wire_put16(tcp + 2, CRAFT_DESTINATION_PORT);
	wire_put32(tcp + TCP_SEQ, CRAFT_SEQ);
	wire_put32(tcp + TCP_ACK_SEQ, CRAFT_ACK);
	tcp[TCP_WORDS] = 0x50;
	tcp[TCP_FLAGS] = flags;
}

void craft_udp(struct craft *craft, uint16_t destination_port)
{
	uint8_t *udp = push_zeros(craft, UDP_BYTES);
	wire_put16(udp, CRAFT_SOURCE_PORT);
	wire_put16(udp + 2, destination_port);
	wire_put16(udp + UDP_LENGTH, craft->len);
}

static void push_ipv4(struct craft *craft, uint8_t protocol, uint16_t id, uint16_t place)
{
	craft_push(craft, SPAN("\x45\0\0\0\0\0\0\0\x40\0\0\0\x0a\0\0\x01\x0a\0\0\x02"));
	uint8_t *ip = craft->bytes;
	ip[IPV4_PROTOCOL] = protocol;
	wire_put16(ip + IPV4_LENGTH, craft->len);
	wire_put16(ip + IPV4_ID, id);
	wire_put16(ip + IPV4_FRAGMENT, place);
	uint16_t checksum = ~sum_fold(sum_bytes_plain(ip, IPV4_BYTES));
	memcpy(ip + IPV4_CHECKSUM, &checksum, sizeof checksum);
}

static void push_ipv6(struct craft *craft, uint8_t protocol)
{
	craft_push(craft, SPAN("\x60\0\0\0\0\0\0\x40"
			       "\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\x01"
			       "\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\x02"));
	craft->bytes[IPV6_NEXT] = protocol;
	wire_put16(craft->bytes + IPV6_LENGTH, craft->len - IPV6_BYTES);
}

void craft_ip(struct craft *craft, unsigned version, uint8_t protocol)
{
	if (version == 4)
		push_ipv4(craft, protocol, 0, 0);
	else
		push_ipv6(craft, protocol);
}

void craft_fragment(struct craft *craft, unsigned version, uint16_t id, size_t offset, bool has_more)
{
	if (version == 4) {
		push_ipv4(craft, IPPROTO_UDP, id, offset / 8 | (has_more ? IPV4_MORE : 0));
		return;
	}
	uint8_t *header = push_zeros(craft, FRAGMENT6_BYTES);
	header[0] = IPPROTO_UDP;
	wire_put16(header + FRAGMENT6_PLACE, offset | has_more);
	wire_put32(header + FRAGMENT6_ID, id);
	craft_push(craft, SPAN("\x2c\0\0\0\0\0\0\0")); /* hop-by-hop options, to have a chain */
	push_ipv6(craft, IPPROTO_HOPOPTS);
}

void craft_ethernet(struct craft *craft, uint16_t type)
{
	craft_push(craft, SPAN("\x02\0\0\0\0\x02\x02\0\0\0\0\x01\0\0"));
	wire_put16(craft->bytes + ETHERNET_TYPE, type);
}

void craft_frame(struct craft *craft, unsigned version, uint8_t protocol)
{
	craft_ip(craft, version, protocol);
	craft_ethernet(craft, version == 4 ? ETHER_IPV4 : ETHER_IPV6);
}

struct packet craft_packet(const struct craft *craft, enum link_type link)
{
	return (struct packet){ .data = heap_copy(craft->bytes, craft->len),
				.len = craft->len,
				.link = link };
}

struct packet craft_decode(const struct craft *craft, enum link_type link)
{
	struct packet packet = craft_packet(craft, link);
	decode_packet(&craft_decoder, &packet);
	return packet;
}
