#include <netinet/ip_icmp.h>

#include "flow/flow.h"
#include "stream/wire.h"

enum { SECOND = 1000000, SOURCE_AT = 12, DESTINATION_AT = 16 };

/* A table whose TCP packets go on to their flow's stream, as in the engine. */
static struct rig {
	struct wire *wire;
	struct flow_table *table;
	uint64_t now_us;
	unsigned ended;
	enum direction direction; /* of the last packet */
	uint8_t data[WIRE_HEADERS + 16];
} rig;

static void on_end(void *user, struct flow *flow)
{
	stream_discard(&rig.wire->context, &flow->stream);
	rig.ended++;
}

static void start(uint64_t capacity, bool by_vlan)
{
	rig = (struct rig){ .wire = wire_create(NULL, true), .now_us = UINT64_C(1700000000) * SECOND };
	rig.wire->settings.flow_capacity = capacity;
	rig.wire->settings.flow_vlan = by_vlan;
	rig.table = flow_table_create(&rig.wire->settings, &rig.wire->counters, on_end, NULL);
}

static void stop(void)
{
	flow_table_flush(rig.table);
	assert_int_equal(flow_table_count(rig.table), 0);
	assert_counted(rig.wire, flow_opened, rig.ended);
	flow_table_destroy(rig.table);
	wire_destroy(rig.wire);
}

static struct packet packet_of(uint32_t client, struct tcp tcp)
{
	struct packet packet = wire_packet(rig.wire->isn, tcp, rig.data);
	memcpy(rig.data + (tcp.direction == TO_SERVER ? SOURCE_AT : DESTINATION_AT), &client, sizeof client);
	packet.time_us = rig.now_us;
	return packet;
}

static struct flow *get(struct packet packet)
{
	assert_true(flow_tracks(&packet));
	uint32_t hash = flow_hash(rig.table, &packet);
	struct flow *flow =
		flow_get(rig.table, &packet, hash, flow_prefetch(rig.table, hash), &rig.direction);
	if (flow && packet.ip_proto == IPPROTO_TCP)
		stream_segment(&rig.wire->context, &flow->stream, &packet, rig.direction);
	return flow;
}

static struct flow *send_tcp(uint32_t client, enum direction direction, uint8_t flags, uint32_t seq,
			     uint32_t ack)
{
	return get(packet_of(client, (struct tcp){ direction, flags, seq, ack }));
}

static struct flow *establish(uint32_t client)
{
	send_tcp(client, TO_SERVER, TCP_SYN, 0, 0);
	send_tcp(client, TO_CLIENT, TCP_SYN | TCP_ACK, 0, 1);
	return send_tcp(client, TO_SERVER, TCP_ACK, 1, 1);
}

static struct packet portless(enum direction direction, uint8_t ip_proto, uint8_t type)
{
	struct packet packet = packet_of(1, (struct tcp){ direction });
	packet.ip_proto = ip_proto;
	packet.source_port = packet.destination_port = 0;
	packet.data[packet.l4] = type;
	return packet;
}

static void wait_seconds(unsigned seconds)
{
	while (seconds--)
		flow_table_expire(rig.table, rig.now_us += SECOND, 1000);
}

static void both_directions_share_a_flow(void **state)
{
	start(8, false);
	struct flow *flow = send_tcp(1, TO_CLIENT, TCP_SYN | TCP_ACK, 0, 1);
	assert_int_equal(rig.direction, TO_CLIENT);
	assert_int_equal(flow->port[TO_CLIENT], 80);
	assert_ptr_equal(send_tcp(1, TO_SERVER, TCP_ACK, 1, 1), flow);
	assert_int_equal(rig.direction, TO_SERVER);
	assert_int_equal(flow->bytes[TO_SERVER], WIRE_HEADERS);
	assert_ptr_not_equal(establish(2), flow);
	assert_int_not_equal(flow_id(establish(2)), flow_id(flow));
	assert_true(flow_id(flow) < BIT(53));
	stop();
}

static void a_flow_met_from_the_server_can_be_reversed(void **state)
{
	start(8, false);
	struct flow *flow = send_tcp(1, TO_CLIENT, TCP_ACK, 1, 1);
	assert_int_equal(rig.direction, TO_CLIENT); /* by its ports */
	flow_reverse(flow);
	uint64_t id = flow_id(flow);
	flow->last_speaker = 1 + TO_SERVER;
	flow->probed = ON_TO_SERVER;
	flow_reverse(flow);
	assert_ptr_equal(send_tcp(1, TO_CLIENT, TCP_ACK, 1, 1), flow);
	assert_int_equal(rig.direction, TO_CLIENT);
	assert_int_equal(flow->packets[TO_CLIENT], 2);
	assert_true(flow->last_speaker == 1 + TO_CLIENT && flow->probed == ON_TO_CLIENT &&
		    flow_id(flow) == id);
	stop();
}

static void vlans_part_flows_only_on_request(void **state)
{
	for (unsigned by_vlan = 0; by_vlan < 2; by_vlan++) {
		start(8, by_vlan);
		for (unsigned direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
			struct packet packet = packet_of(1, (struct tcp){ direction, TCP_ACK });
			packet.vlan[0] = (uint16_t)(10 + direction);
			get(packet);
		}
		assert_int_equal(flow_table_count(rig.table), 1 + by_vlan);
		stop();
	}
}

static void icmp_pairs_requests_with_replies(void **state)
{
	start(8, false);
	struct flow *ping = get(portless(TO_SERVER, IPPROTO_ICMP, ICMP_ECHO));
	assert_false(flow_established(ping));
	assert_ptr_equal(get(portless(TO_CLIENT, IPPROTO_ICMP, ICMP_ECHOREPLY)), ping);
	assert_true(flow_established(ping) && rig.direction == TO_CLIENT);
	assert_ptr_not_equal(get(portless(TO_SERVER, IPPROTO_ICMP, ICMP_TIMESTAMP)), ping);
	struct packet error = portless(TO_CLIENT, IPPROTO_ICMP, ICMP_DEST_UNREACH);
	assert_false(flow_tracks(&error));
	struct flow *other = get(portless(TO_SERVER, IPPROTO_AH, 1));
	assert_ptr_equal(get(portless(TO_CLIENT, IPPROTO_AH, 2)), other);
	struct flow *association = get(portless(TO_SERVER, IPPROTO_ESP, 1));
	assert_ptr_not_equal(get(portless(TO_SERVER, IPPROTO_ESP, 2)), association);
	assert_ptr_equal(get(portless(TO_SERVER, IPPROTO_ESP, 1)), association);
	assert_int_equal(flow_table_count(rig.table), 5);
	stop();
}

static void each_state_has_its_timeout(void **state)
{
	start(8, false);
	get(portless(TO_SERVER, IPPROTO_ICMP, ICMP_ECHO));
	send_tcp(1, TO_SERVER, TCP_SYN, 0, 0);
	establish(2);
	send_tcp(2, TO_SERVER, TCP_RST, 1, 0);
	establish(3);
	establish(4)->flags |= FLOW_BLOCKED;
	send_tcp(4, TO_SERVER, TCP_RST, 1, 0);
	const unsigned seconds[] = { 30, 11, 19, 11, 529, 11, 2989, 11 }, left[] = { 5, 4, 4, 2, 2, 1, 1, 0 };
	for (size_t i = 0; i < COUNT_OF(seconds); i++) {
		wait_seconds(seconds[i]);
		assert_int_equal(flow_table_count(rig.table), left[i]);
	}
	stop();
}

static void a_lookup_sees_expiry_and_survives_a_clock_step(void **state)
{
	start(8, false);
	establish(1);
	rig.now_us -= UINT64_C(5000) * SECOND;
	wait_seconds(1);
	assert_int_equal(send_tcp(1, TO_SERVER, TCP_ACK, 1, 1)->packets[TO_SERVER], 3);
	rig.now_us += UINT64_C(6000) * SECOND;
	assert_int_equal(send_tcp(1, TO_SERVER, TCP_ACK, 1, 1)->packets[TO_SERVER], 1);
	assert_counted(rig.wire, flow_expired, 1);
	stop();
}

static void ports_are_reused_only_on_the_word_of_both_ends(void **state)
{
	start(8, false);
	establish(1);
	send_tcp(1, TO_SERVER, TCP_RST, 1, 0);
	send_tcp(1, TO_SERVER, TCP_SYN, 7000, 0);
	send_tcp(1, TO_CLIENT, TCP_SYN | TCP_ACK, 0, 1);
	assert_int_equal(rig.ended, 0);
	struct flow *flow = send_tcp(1, TO_CLIENT, TCP_SYN | TCP_ACK, 9000, 7001);
	assert_int_equal(rig.ended, 1);
	assert_false(stream_midstream(&flow->stream, TO_SERVER));

	send_tcp(1, TO_SERVER, TCP_FIN | TCP_ACK, 7001, 9001);
	send_tcp(1, TO_CLIENT, TCP_FIN | TCP_ACK, 9001, 7002);
	send_tcp(1, TO_SERVER, TCP_SYN, 20000, 0);
	assert_counted(rig.wire, flow_reused, 2);
	stop();
}

static void one_direction_reuses_ports_with_a_later_number(void **state)
{
	start(8, false);
	send_tcp(1, TO_SERVER, TCP_SYN, 0, 0);
	get(packet_of(1, (struct tcp){ TO_SERVER, TCP_FIN | TCP_ACK, 1, 1, SPAN("ab") }));
	send_tcp(1, TO_SERVER, TCP_SYN, 2, 0); /* the old connection could go on from here */
	assert_int_equal(rig.ended, 0);
	send_tcp(1, TO_SERVER, TCP_SYN, 7000, 0);
	assert_int_equal(rig.ended, 1);
	stop();
}

static bool keeps_none(void *user, struct flow *flow)
{
	return false;
}

static unsigned bars_blocked(void *user, struct flow *flow)
{
	return flow->flags & FLOW_BLOCKED ? ON_TO_CLIENT : 0;
}

static void a_new_syn_turns_a_block_into_a_bar(void **state)
{
	start(8, false);
	flow_table_guard(rig.table, &(struct flow_guard){ keeps_none, bars_blocked });
	establish(1)->flags |= FLOW_BLOCKED;
	assert_true(send_tcp(1, TO_CLIENT, TCP_RST, 1, 0)->flags & FLOW_BLOCKED);
	assert_true(send_tcp(1, TO_CLIENT, TCP_SYN | TCP_ACK, 9000, 7001)->flags & FLOW_BLOCKED);
	struct flow *flow = send_tcp(1, TO_SERVER, TCP_SYN, 7000, 0);
	assert_false(flow->flags & FLOW_BLOCKED);
	assert_int_equal(flow->barred, ON_TO_CLIENT);
	assert_int_equal(establish(2)->barred, 0);
	stop();
}

static void floods_never_displace_established_flows(void **state)
{
	enum { ROOM = 1000, ESTABLISHED = 900, FLOOD = 200000 };
	start(ROOM, false);
	for (uint32_t client = 0; client < ESTABLISHED; client++)
		establish(client);
	for (uint32_t client = ROOM; client < FLOOD; client++)
		send_tcp(client, TO_SERVER, client % 4 ? TCP_SYN : TCP_ACK, 0, 0);
	assert_int_equal(flow_table_count(rig.table), ROOM);
	for (uint32_t client = ESTABLISHED; client < ROOM; client++)
		assert_int_equal(establish(client)->packets[TO_SERVER], 2);
	for (uint32_t client = 0; client < ROOM; client++)
		assert_int_equal(send_tcp(client, TO_SERVER, TCP_ACK, 1, 1)->packets[TO_SERVER], 3);
	assert_null(send_tcp(FLOOD, TO_SERVER, TCP_SYN, 0, 0));
	stop();
}

static void a_closed_flow_gives_way_to_a_syn_and_a_one_way_flow_does_not(void **state)
{
	start(1, false);
	establish(1);
	send_tcp(1, TO_CLIENT, TCP_RST, 1, 0);
	assert_non_null(send_tcp(2, TO_SERVER, TCP_SYN, 0, 0));
	send_tcp(2, TO_SERVER, TCP_ACK, 1, 1);
	assert_null(send_tcp(3, TO_SERVER, TCP_SYN, 0, 0));
	assert_non_null(send_tcp(3, TO_SERVER, TCP_ACK, 1, 1));
	assert_counted(rig.wire, flow_evicted, 2);
	assert_counted(rig.wire, flow_no_room, 1);
	stop();
}

/* Against a plain array, at the greatest load that buckets can have, so that some spill. */
static void random_use_finds_every_flow(void **state)
{
	enum { CLIENTS = 1279 };
	static struct {
		uint64_t last_us;
		uint32_t packets;
	} plain[CLIENTS];
	uint64_t seed = 1;
	start(CLIENTS, false);
	for (unsigned step = 0; step < 300000; step++) {
		uint32_t client = random_below(&seed, CLIENTS);
		if (rig.now_us - plain[client].last_us > rig.wire->settings.flow_timeout_tcp_new * SECOND)
			plain[client].packets = 0;
		plain[client].last_us = rig.now_us;
		assert_int_equal(send_tcp(client, TO_SERVER, TCP_SYN, 0, 0)->packets[TO_SERVER],
				 ++plain[client].packets);
		wait_seconds(step % 64 == 0);
	}
	assert_true(rig.ended > 1000);
	stop();
}

/* Ever more clients take part, and flows end and start afresh while each index is being filled. */
static void no_flow_is_lost_as_the_index_grows(void **state)
{
	enum { CLIENTS = 120000, STEPS = 6 * CLIENTS };
	static struct {
		uint64_t last_us;
		uint32_t packets;
	} plain[CLIENTS];
	uint64_t seed = 2;
	start(300000, false);
	for (unsigned step = 0; step < STEPS; step++) {
		uint32_t client = random_below(&seed, 1 + (uint64_t)step * CLIENTS / STEPS);
		if (rig.now_us - plain[client].last_us > rig.wire->settings.flow_timeout_tcp_new * SECOND)
			plain[client].packets = 0;
		plain[client].last_us = rig.now_us;
		assert_int_equal(send_tcp(client, TO_SERVER, TCP_SYN, 0, 0)->packets[TO_SERVER],
				 ++plain[client].packets);
		rig.now_us += 50 * (uint64_t)SECOND / (1 + step / 8);
		flow_table_expire(rig.table, rig.now_us, 4);
	}
	assert_true(flow_table_count(rig.table) > 50000 && rig.ended > 50000);
	stop();
}

static void a_cold_flow_is_warmed_once(void **state)
{
	start(2, false);
	struct flow *idle = send_tcp(1, TO_SERVER, TCP_SYN, 0, 0);
	establish(2);
	assert_false(flow_warm(rig.table, idle));
	for (unsigned i = 0; i < 400; i++)
		send_tcp(2, TO_SERVER, TCP_ACK, 1, 1);
	assert_true(flow_warm(rig.table, idle));
	assert_false(flow_warm(rig.table, idle));
	stop();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_directions_share_a_flow),
		cmocka_unit_test(a_flow_met_from_the_server_can_be_reversed),
		cmocka_unit_test(vlans_part_flows_only_on_request),
		cmocka_unit_test(icmp_pairs_requests_with_replies),
		cmocka_unit_test(each_state_has_its_timeout),
		cmocka_unit_test(a_lookup_sees_expiry_and_survives_a_clock_step),
		cmocka_unit_test(ports_are_reused_only_on_the_word_of_both_ends),
		cmocka_unit_test(one_direction_reuses_ports_with_a_later_number),
		cmocka_unit_test(a_new_syn_turns_a_block_into_a_bar),
		cmocka_unit_test(floods_never_displace_established_flows),
		cmocka_unit_test(a_closed_flow_gives_way_to_a_syn_and_a_one_way_flow_does_not),
		cmocka_unit_test(random_use_finds_every_flow),
		cmocka_unit_test(no_flow_is_lost_as_the_index_grows),
		cmocka_unit_test(a_cold_flow_is_warmed_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
