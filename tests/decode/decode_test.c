#include "decode/craft.h"
#include "decode/layers.h"

#define MACS "\x02\0\0\0\0\x02\x02\0\0\0\0\x01"
#define ETHERNET4 MACS "\x08\x00"
#define HELLO SPAN("hello")
#define BYTES(literal)                                                                                       \
	{                                                                                                    \
		(const uint8_t *)(literal), sizeof(literal) - 1                                              \
	}

/* What may stand before an IPv4 packet. */
static const struct {
	enum link_type link;
	struct span header;
	uint16_t vlan[2];
} links[] = {
	{ LINK_ETHERNET, BYTES(ETHERNET4) },
	{ LINK_ETHERNET, BYTES(MACS "\x81\x00\xe0\x0a\x08\x00"), { 10 } },
	{ LINK_ETHERNET, BYTES(MACS "\x88\xa8\0\x0a\x81\x00\0\x14\x81\x00\0\x1e\x08\x00"), { 10, 20 } },
	{ LINK_ETHERNET, BYTES(MACS "\x91\x00\0\x0a\x81\x00\0\x14\x08\x00"), { 10, 20 } },
	{ LINK_ETHERNET, BYTES(MACS "\x88\x47\0\x06\x40\x40\0\x07\x41\x40") },
	{ LINK_ETHERNET, BYTES(MACS "\x88\x47\0\x07\x41\x40\0\0\0\0" ETHERNET4) },
	{ LINK_ETHERNET, BYTES(MACS "\x88\x64\x11\0\0\x01\0\x2f\0\x21") },
	{ LINK_ETHERNET, BYTES(MACS "\x89\x26\0\0\0\x01\x08\x00") },
	{ LINK_ETHERNET, BYTES(MACS "\x89\x3f\0\0\0\0\0\x01\x08\x00") },
	{ LINK_ETHERNET, BYTES(MACS "\x88\xe7\0\0\0\x01" ETHERNET4) },
	{ LINK_ETHERNET, BYTES(MACS "\x89\x03\0\x20" ETHERNET4) },
	{ LINK_ETHERNET, BYTES(MACS "\x89\x4f\x0f\xc2\x02\x01\0\0\x01\xff") },
	{ LINK_ETHERNET, BYTES(MACS "\0\x35\xaa\xaa\x03\0\0\0\x08\x00") },
	{ LINK_LOOPBACK, BYTES("\x02\0\0\0") },
	{ LINK_RAW, BYTES("") },
	{ LINK_COOKED, BYTES("\0\0\0\x01\0\x06\x02\0\0\0\0\x01\0\0\x08\x00") },
	{ LINK_COOKED2, BYTES("\x08\x00\0\0\0\0\0\x01\0\x01\0\x06\x02\0\0\0\0\x01\0\0") },
	{ LINK_PPP, BYTES("\xff\x03\0\x21") },
	{ LINK_PPP, BYTES("\x21") },
	{ LINK_CISCO_HDLC, BYTES("\x0f\0\x08\x00") },
};

/* What may stand between an outer IPv4 header and an inner packet. */
static const struct {
	uint8_t protocol;
	uint16_t port;
	unsigned inner_version;
	struct span header;
} tunnels[] = {
	{ IPPROTO_IPIP, 0, 4, BYTES("") },
	{ IPPROTO_IPV6, 0, 6, BYTES("") },
	{ IPPROTO_MPLS, 0, 6, BYTES("\0\x07\x41\x40") },
	{ IPPROTO_GRE, 0, 6, BYTES("\0\0\x86\xdd") },
	{ IPPROTO_GRE, 0, 4, BYTES("\xb0\0\x08\x00\0\0\0\0\0\0\0\x07\0\0\0\x01") },
	{ IPPROTO_GRE, 0, 4, BYTES("\x40\0\x08\x00\0\0\0\0\x08\0\0\x04\x0a\0\0\x09\0\0\0\0") },
	{ IPPROTO_GRE, 0, 4, BYTES("\x30\x81\x88\x0b\0\x31\0\x01\0\0\0\x01\0\0\0\x01\xff\x03\0\x21") },
	{ IPPROTO_GRE, 0, 4, BYTES("\0\0\x65\x58" ETHERNET4) },
	{ IPPROTO_GRE, 0, 4, BYTES("\0\0\x88\xbe" ETHERNET4) },
	{ IPPROTO_GRE, 0, 4, BYTES("\x10\0\x88\xbe\0\0\0\x01\x10\0\0\x01\0\0\0\0" ETHERNET4) },
	{ IPPROTO_GRE, 0, 4, BYTES("\0\0\x22\xeb\x20\0\0\x01\0\0\0\0\0\0\0\x01platform" ETHERNET4) },
	{ IPPROTO_UDP, 4789, 4, BYTES("\x08\0\0\0\0\0\x2a\0" ETHERNET4) },
	{ IPPROTO_UDP, 6081, 4, BYTES("\x01\0\x65\x58\0\0\x2a\0\xff\xff\x01\0" ETHERNET4) },
	{ IPPROTO_UDP, 3544, 6, BYTES("") },
	{ IPPROTO_UDP, 51000, 6,
	  BYTES("\0\x01\0\0"
		"12345678\0\0\0\xff\xff\xff\xff\xff\xff") },
};

static struct craft craft;

static void start_hello(unsigned version)
{
	craft_start(&craft, HELLO);
	craft_tcp(&craft, TCP_ACK);
	craft_ip(&craft, version, IPPROTO_TCP);
}

static void craft_link(size_t row)
{
	start_hello(4);
	craft_push(&craft, links[row].header);
}

static void craft_tunnel(size_t row)
{
	start_hello(tunnels[row].inner_version);
	craft_push(&craft, tunnels[row].header);
	if (tunnels[row].port)
		craft_udp(&craft, tunnels[row].port);
	craft_frame(&craft, 4, tunnels[row].protocol);
}

static void assert_hello(const struct packet *packet)
{
	assert_int_equal(packet->ip_proto, IPPROTO_TCP);
	assert_int_equal(packet->flags & ~(PACKET_INNER | PACKET_MIRRORED | PACKET_CUT | PACKET_GUESSED),
			 PACKET_TRANSPORT);
	assert_int_equal(packet->source_port, CRAFT_SOURCE_PORT);
	assert_int_equal(packet->destination_port, CRAFT_DESTINATION_PORT);
	assert_int_equal(packet->tcp_flags, TCP_ACK);
	assert_int_equal(packet->ttl, CRAFT_TTL);
	assert_true(span_equal(packet_payload(packet), HELLO));
}

static void assert_decodes_to_hello(enum link_type link)
{
	struct packet packet = craft_decode(&craft, link);
	assert_hello(&packet);
	free(packet.data);
}

static void every_link_leads_to_the_same_packet(void **state)
{
	for (size_t row = 0; row < COUNT_OF(links); row++) {
		craft_link(row);
		craft.len += 3; /* padding */
		struct packet packet = craft_decode(&craft, links[row].link);
		assert_hello(&packet);
		assert_int_equal(packet.l3, links[row].header.len);
		assert_memory_equal(packet.vlan, links[row].vlan, sizeof packet.vlan);
		assert_true(packet_source(&packet) == (ADDRESS_V4_BASE | 0x0a000001));
		free(packet.data);
	}
}

static void a_vendor_tag_is_read_once_configured(void **state)
{
	start_hello(4);
	craft_push(&craft, SPAN(MACS "\x82\x00\0\x0a\x08\x00"));
	free(craft_decode(&craft, LINK_ETHERNET).data);
	assert_counted(decode_not_ip, 1);
	craft_settings.decode_vlan_type = 0x8200;
	assert_decodes_to_hello(LINK_ETHERNET);
}

static void every_tunnel_leads_to_the_same_packet(void **state)
{
	for (size_t row = 0; row < COUNT_OF(tunnels); row++) {
		craft_tunnel(row);
		struct packet outer = craft_decode(&craft, LINK_ETHERNET), inner;
		assert_true(outer.flags & PACKET_TUNNEL);
		assert_true(decode_inner(&craft_decoder, &outer, &inner));
		assert_true(inner.flags & PACKET_INNER);
		assert_int_equal(inner.ip_version, tunnels[row].inner_version);
		assert_hello(&inner);
		free(outer.data);
	}
}

static void other_traffic_on_a_tunnel_port_is_plain_udp(void **state)
{
	craft_start(&craft, SPAN("a plain datagram"));
	craft_udp(&craft, 4789);
	craft_frame(&craft, 4, IPPROTO_UDP);
	struct packet packet = craft_decode(&craft, LINK_ETHERNET);
	assert_int_equal(packet.flags, PACKET_TRANSPORT);
	free(packet.data);
}

static void a_header_chain_does_not_hide_the_transport(void **state)
{
	craft_start(&craft, HELLO);
	craft_tcp(&craft, TCP_ACK);
	craft_push(&craft, SPAN("\x06\x01\0\0spi seq "));	  /* authentication */
	craft_push(&craft, SPAN("\x33\0\0\0\0\0\0\x01"));	  /* an atomic fragment */
	craft_push(&craft, SPAN("\x2c\x01\x01\x0c............")); /* destination options */
	craft_push(&craft, SPAN("\x3c\0\0\0\0\0\0\0"));		  /* routing */
	craft_ip(&craft, 6, IPPROTO_ROUTING);
	assert_decodes_to_hello(LINK_RAW);
}

static void an_offloaded_length_comes_from_the_frame(void **state)
{
	start_hello(4);
	wire_put16(craft.bytes + IPV4_LENGTH, 0);
	assert_decodes_to_hello(LINK_RAW);
	start_hello(6);
	wire_put16(craft.bytes + IPV6_LENGTH, 0);
	assert_decodes_to_hello(LINK_RAW);
	assert_counted(decode_oversize, 2);
}

static void a_short_snap_length_keeps_what_was_captured(void **state)
{
	craft_link(0);
	craft.len -= 2;
	struct packet packet = craft_packet(&craft, LINK_ETHERNET);
	packet.flags = PACKET_CUT;
	decode_packet(&craft_decoder, &packet);
	assert_true(span_equal(packet_payload(&packet), SPAN("hel")));
	assert_int_equal(packet.payload_lost, 2);
	free(packet.data);
}

static void payloads_start_and_end_where_rules_expect(void **state)
{
	static const struct {
		uint8_t protocol;
		struct span bytes;
	} rows[] = {
		{ IPPROTO_UDP, BYTES("\0\x01\0\x02\0\x0d\0\0hello, and more than UDP claims") },
		{ IPPROTO_SCTP, BYTES("\0\x01\0\x02tag crc hello") },
		{ IPPROTO_ICMP, BYTES("\x08\0\0\0idsqhello") },
		{ IPPROTO_ICMP, BYTES("\x0d\0\0\0idsqtimetimetimehello") },
		{ IPPROTO_ICMP, BYTES("\x11\0\0\0idsqhello") },
		{ IPPROTO_PIM, BYTES("hello") },
	};
	for (size_t row = 0; row < COUNT_OF(rows); row++) {
		craft_start(&craft, rows[row].bytes);
		craft_ip(&craft, 4, rows[row].protocol);
		struct packet packet = craft_decode(&craft, LINK_RAW);
		assert_true(span_equal(packet_payload(&packet), HELLO));
		free(packet.data);
	}
}

static void malformed_packets_are_counted_by_reason(void **state)
{
	static const struct {
		unsigned version;
		size_t at;
		uint8_t value;
		enum counter reason;
	} rows[] = {
		{ 4, 0, 0x44, COUNTER_malformed_ip_header },
		{ 4, 0, 0x4f, COUNTER_malformed_ip_header },
		{ 4, 0, 0x46, COUNTER_malformed_ip_option },
		{ 4, IPV4_LENGTH, 1, COUNTER_malformed_ip_length },
		{ 4, IPV4_BYTES + TCP_WORDS, 0x40, COUNTER_malformed_tcp },
		{ 4, IPV4_BYTES + TCP_WORDS, 0xf0, COUNTER_malformed_tcp },
		{ 4, IPV4_PROTOCOL, IPPROTO_UDP, COUNTER_malformed_udp },
		{ 6, IPV6_LENGTH, 1, COUNTER_malformed_ip_length },
		{ 6, IPV6_NEXT, IPPROTO_DSTOPTS, COUNTER_malformed_ip_extension },
	};
	for (size_t row = 0; row < COUNT_OF(rows); row++) {
		craft_reset(NULL);
		start_hello(rows[row].version);
		craft.bytes[rows[row].at] = rows[row].value;
		struct packet packet = craft_decode(&craft, LINK_RAW);
		assert_true(packet.flags & PACKET_MALFORMED);
		assert_int_equal(craft_counters.value[rows[row].reason], 1);
		free(packet.data);
	}
}

static void headers_past_the_reach_of_offsets_are_refused(void **state)
{
	start_hello(4);
	for (unsigned i = 0; i < 16400; i++)
		craft_push(&craft, i ? SPAN("\0\x01\x81\x00") : SPAN("\0\x01\x08\x00"));
	craft_ethernet(&craft, ETHER_VLAN);
	struct packet packet = craft_decode(&craft, LINK_ETHERNET);
	assert_int_equal(packet.ip_version, 0);
	assert_counted(malformed_long_headers, 1);
	free(packet.data);
}

static enum link_type craft_damaged(uint64_t *seed)
{
	size_t row = random_below(seed, 2) ? 0 : random_below(seed, COUNT_OF(links) + COUNT_OF(tunnels));
	if (row < COUNT_OF(links))
		craft_link(row);
	else
		craft_tunnel(row - COUNT_OF(links));
	for (unsigned changes = random_below(seed, 4); changes; changes--)
		craft.bytes[random_below(seed, craft.len)] =
			random_below(seed, random_below(seed, 2) ? 64 : 256);
	if (!random_below(seed, 4))
		craft.len = 1 + random_below(seed, craft.len);
	return row < COUNT_OF(links) ? links[row].link : LINK_ETHERNET;
}

static void use_every_layer(struct packet *packet)
{
	if (!packet->ip_version)
		return;
	assert_true(packet->l3 < packet->l4 && packet->l4 <= packet->payload);
	assert_true(packet->payload + packet->payload_len <= ip_end(packet));
	assert_true(ip_end(packet) <= packet->len);
	uint8_t answer[MAX_REJECT_BYTES];
	assert_true(reject_build(packet, true, answer) <= sizeof answer);
	checksum_verify(&craft_decoder, packet);
	struct packet inner;
	if (packet->flags & PACKET_TUNNEL && decode_inner(&craft_decoder, packet, &inner))
		use_every_layer(&inner);
	checksum_mend(packet);
}

static void the_shortcut_agrees_and_nothing_is_read_past_the_end(void **state)
{
	uint64_t seed = 1;
	for (unsigned round = 0; round < 200000; round++) {
		struct packet fast, general;
		memset(&fast, 0, sizeof fast);
		fast.link = craft_damaged(&seed);
		fast.data = craft_packet(&craft, fast.link).data;
		fast.len = craft.len;
		fast.flags = round % 2 ? PACKET_CUT : 0;
		memcpy(&general, &fast, sizeof fast);
		decode_packet(&craft_decoder, &fast);
		decode_general(&craft_decoder, &general);
		assert_memory_equal(&fast, &general, sizeof fast);
		use_every_layer(&fast);
		free(fast.data);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CRAFT_TEST(every_link_leads_to_the_same_packet),
		CRAFT_TEST(a_vendor_tag_is_read_once_configured),
		CRAFT_TEST(every_tunnel_leads_to_the_same_packet),
		CRAFT_TEST(other_traffic_on_a_tunnel_port_is_plain_udp),
		CRAFT_TEST(a_header_chain_does_not_hide_the_transport),
		CRAFT_TEST(an_offloaded_length_comes_from_the_frame),
		CRAFT_TEST(a_short_snap_length_keeps_what_was_captured),
		CRAFT_TEST(payloads_start_and_end_where_rules_expect),
		CRAFT_TEST(malformed_packets_are_counted_by_reason),
		CRAFT_TEST(headers_past_the_reach_of_offsets_are_refused),
		CRAFT_TEST(the_shortcut_agrees_and_nothing_is_read_past_the_end),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
