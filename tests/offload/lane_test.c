/* A worker's side of offloading, with the test as the control thread. */
#include <netinet/in.h>

#include "decode/decode.h"
#include "offload/lane.h"
#include "test.h"

enum { EVERYTHING = CARD_DROPS | CARD_BYPASSES | CARD_TCP_FLAGS | CARD_IPV6 | CARD_VLAN };

static struct settings settings;
static struct offload_lane *lane;
static struct flow flow;
static struct packet packet;
static unsigned released;

static int open_lane(void **state)
{
	static uint8_t frame[64];
	settings = settings_default;
	lane = lane_create(&settings);
	lane_allow(lane, EVERYTHING, 2);
	flow = (struct flow){ .address = { ADDRESS_V4_BASE, ADDRESS_V4_BASE },
			      .port = { 1000, 80 },
			      .ip_proto = IPPROTO_TCP,
			      .ip_version = 4,
			      .flags = FLOW_PASSED,
			      .packets = { 10, 6 },
			      .bytes = { 1000, 600 } };
	packet = (struct packet){ .data = frame,
				  .l3 = 14,
				  .source_port = 1000,
				  .destination_port = 80,
				  .ip_version = 4,
				  .ip_proto = IPPROTO_TCP,
				  .flags = PACKET_TRANSPORT };
	released = 0;
	return 0;
}

static int close_lane(void **state)
{
	lane_destroy(lane);
	return 0;
}

static void release(void *user, void *frame)
{
	released++;
}

static struct lane_message follow(void)
{
	struct lane_message message = { 0 };
	offload_lane_follow(lane, &flow, &packet, TO_SERVER);
	lane_receive(lane, &message);
	return message;
}

static void test_the_cards_counts_join_the_flows(void **state)
{
	struct ticket *ticket = follow().ticket;
	assert_non_null(ticket);
	ticket->packets[TO_CLIENT] = 5;
	ticket->bytes[TO_CLIENT] = 7000;
	ticket->active_us = 99;
	lane_return(ticket);
	offload_lane_poll(lane, release, NULL);
	assert_int_equal(flow.packets[TO_CLIENT], 11);
	assert_int_equal(flow.bytes[TO_CLIENT], 7600);
	assert_int_equal(flow.bytes[TO_SERVER], 1000);
	assert_int_equal(flow.last_us, 99);
	assert_int_equal(flow.flags, FLOW_PASSED | FLOW_OFFLOADED);
}

static void test_a_bounded_number_of_frames_wait_for_a_recall(void **state)
{
	follow();
	packet.tcp_flags = TCP_SYN;
	assert_true(follow().is_recall);
	offload_lane_note_verdict(lane, &packet);
	assert_true(offload_lane_holds(lane));
	for (unsigned i = 0; i <= MAX_OFFLOAD_DELAYED; i++)
		assert_int_equal(offload_lane_delay(lane, &packet), i < MAX_OFFLOAD_DELAYED);
	offload_lane_poll(lane, release, NULL);
	assert_int_equal(released, 0);
	lane_confirm_recall(lane);
	offload_lane_poll(lane, release, NULL);
	assert_int_equal(released, MAX_OFFLOAD_DELAYED);
	offload_lane_note_verdict(lane, &packet);
	assert_false(offload_lane_holds(lane));
}

static void test_a_tunnel_is_never_bypassed(void **state)
{
	flow.ip_proto = packet.ip_proto = IPPROTO_UDP;
	flow.port[TO_CLIENT] = (uint16_t)settings.decode_vxlan_port;
	assert_null(follow().ticket);
	flow.flags = FLOW_BLOCKED;
	assert_non_null(follow().ticket);
}

static void test_encrypted_flows_need_the_operator_and_the_card(void **state)
{
	assert_false(offload_lane_passes_encrypted(lane, &flow));
	settings.offload_encrypted = true;
	assert_true(offload_lane_passes_encrypted(lane, &flow));
	lane_allow(lane, EVERYTHING & ~CARD_TCP_FLAGS, 2);
	assert_false(offload_lane_passes_encrypted(lane, &flow));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_lane, close_lane)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_the_cards_counts_join_the_flows),
		TEST(test_a_bounded_number_of_frames_wait_for_a_recall),
		TEST(test_a_tunnel_is_never_bypassed),
		TEST(test_encrypted_flows_need_the_operator_and_the_card),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
