#include "decode/craft.h"
#include "decode/wire.h"

static struct craft craft;
static uint8_t frame[MAX_REJECT_BYTES];

/* The decoded answer to the crafted frame, with its way and its checksums checked; `len` is 0 for none. */
static struct packet answer(bool to_sender)
{
	struct packet packet = craft_decode(&craft, LINK_ETHERNET);
	struct packet reply = { .data = frame, .len = reject_build(&packet, to_sender, frame) };
	if (reply.len) {
		decode_packet(&craft_decoder, &reply);
		checksum_verify(&craft_decoder, &reply);
		assert_int_equal(reply.flags, PACKET_TRANSPORT);
		assert_true(packet_destination(&reply) ==
			    (to_sender ? packet_source(&packet) : packet_destination(&packet)));
		assert_memory_equal(frame, packet.data + (to_sender ? MAC_BYTES : 0), MAC_BYTES);
	}
	free(packet.data);
	return reply;
}

static void assert_reset(bool to_sender, uint8_t flags, uint32_t seq, uint32_t ack)
{
	struct packet reset = answer(to_sender);
	assert_int_equal(reset.tcp_flags, flags);
	assert_int_equal(reset.destination_port, to_sender ? CRAFT_SOURCE_PORT : CRAFT_DESTINATION_PORT);
	assert_int_equal(load_be32(frame + reset.l4 + TCP_SEQ), seq);
	assert_int_equal(load_be32(frame + reset.l4 + TCP_ACK_SEQ), ack);
}

static void craft_segment(unsigned version, uint8_t flags, struct span payload)
{
	craft_start(&craft, payload);
	craft_tcp(&craft, flags);
	craft_frame(&craft, version, IPPROTO_TCP);
}

static void resets_carry_the_number_that_each_end_expects(void **state)
{
	for (unsigned version = 4; version <= 6; version += 2) {
		craft_segment(version, TCP_ACK, SPAN("hello"));
		assert_reset(true, TCP_RST | TCP_ACK, CRAFT_ACK, CRAFT_SEQ + 5);
		assert_reset(false, TCP_RST | TCP_ACK, CRAFT_SEQ, CRAFT_ACK);
		craft_segment(version, TCP_SYN, SPAN(""));
		assert_reset(true, TCP_RST | TCP_ACK, 0, CRAFT_SEQ + 1);
	}
}

static void a_reset_keeps_its_tag_and_session(void **state)
{
	craft_start(&craft, SPAN("hello"));
	craft_tcp(&craft, TCP_ACK);
	craft_ip(&craft, 4, IPPROTO_TCP);
	craft_push(&craft, SPAN("\0\x0a\x88\x64\x11\0\0\x07\0\x2f\0\x21"));
	craft_ethernet(&craft, ETHER_VLAN);
	assert_int_equal(answer(true).vlan[0], 10);
	assert_memory_equal(frame + ETHERNET_BYTES + 4, "\x11\0\0\x07\0\x2a", PPPOE_BYTES);
}

static void a_datagram_is_quoted_in_an_icmp_error(void **state)
{
	static const uint8_t long_payload[1400];
	for (unsigned version = 4; version <= 6; version += 2) {
		craft_start(&craft, (struct span){ long_payload, sizeof long_payload });
		craft_udp(&craft, 53);
		craft_frame(&craft, version, IPPROTO_UDP);
		assert_int_equal(answer(false).len, 0);
		struct packet error = answer(true);
		assert_int_equal(error.len, version == 4 ? ETHERNET_BYTES + 576 : MAX_REJECT_BYTES);
		assert_memory_equal(frame + error.l4, version == 4 ? "\x03\x0a" : "\x01\x01", 2);
		assert_memory_equal(frame + error.payload, craft.bytes + ETHERNET_BYTES, error.payload_len);
	}
}

static void resets_errors_and_groups_get_no_answer(void **state)
{
	craft_segment(4, TCP_RST, SPAN(""));
	assert_int_equal(answer(true).len, 0);
	craft_segment(4, TCP_ACK, SPAN(""));
	craft.bytes[ETHERNET_BYTES + IPV4_SOURCE + 4] = 224;
	assert_int_equal(answer(true).len, 0);
	craft_start(&craft, SPAN("\x03\x01\0\0\0\0\0\0"));
	craft_frame(&craft, 4, IPPROTO_ICMP);
	assert_int_equal(answer(true).len, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CRAFT_TEST(resets_carry_the_number_that_each_end_expects),
		CRAFT_TEST(a_reset_keeps_its_tag_and_session),
		CRAFT_TEST(a_datagram_is_quoted_in_an_icmp_error),
		CRAFT_TEST(resets_errors_and_groups_get_no_answer),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
