#include "stream/wire.h"

static void established_follows_the_handshake(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_SYN }), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_SYN | TCP_ACK, 0, 1 }), DROP_none);
	assert_false(stream_handshaken(&wire->stream));
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 1, 1 }), DROP_none);
	assert_true(stream_handshaken(&wire->stream) && !stream_established(&wire->stream));
	wire_ack(wire, 1);
	assert_true(stream_established(&wire->stream));
	assert_false(stream_midstream(&wire->stream, TO_SERVER));
	assert_counted(wire, stream_midstream, 0);
	wire_destroy(wire);
}

static void a_split_handshake_works(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_SYN }), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_ACK, 0, 1 }), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_SYN }), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_SYN | TCP_ACK, 0, 1 }), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_ACK, 1, 1, SPAN("hi") }), DROP_none);
	assert_int_equal(wire_data(wire, 1, "ab"), DROP_none);
	assert_received(wire, TO_SERVER, "ab");
	assert_received(wire, TO_CLIENT, "hi");
	wire_destroy(wire);
}

static void fast_open_is_delivered_once_even_if_refused(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_SYN, 0, 0, SPAN("ab") }), DROP_none);
	assert_received(wire, TO_SERVER, "ab");
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_SYN | TCP_ACK, 0, 1 }), DROP_none);
	assert_int_equal(wire_data(wire, 1, "XX"), DROP_stream_conflict);
	assert_int_equal(wire_data(wire, 1, "abc"), DROP_none);
	assert_received(wire, TO_SERVER, "abc");
	wire_destroy(wire);
}

static void the_receiver_picks_among_syns(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_SYN }), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_SYN, 9000 }), DROP_none);
	assert_int_equal(wire_data(wire, 9001, "xx"), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_SYN | TCP_ACK, 0, 1 }), DROP_none);
	assert_int_equal(wire_data(wire, 1, "ab"), DROP_none);
	assert_received(wire, TO_SERVER, "xxab");
	assert_int_equal(wire->received[TO_SERVER].gaps, 1);
	wire_destroy(wire);
}

static void a_syn_in_mid_connection_moves_nothing(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 1, "a"), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_SYN, 9000 }), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_SYN, 1, 0, SPAN("X") }),
			 DROP_stream_ambiguous);
	assert_int_equal(wire_data(wire, 2, "b"), DROP_none);
	assert_received(wire, TO_SERVER, "ab");
	assert_counted(wire, stream_rival_syn, 2);
	wire_destroy(wire);
}

static void a_flow_met_in_the_middle_is_inspected(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	assert_int_equal(wire_data(wire, 500, "cd"), DROP_none);
	assert_true(stream_established(&wire->stream) && stream_midstream(&wire->stream, TO_SERVER));
	assert_int_equal(wire_data(wire, 498, "ab"), DROP_none);
	assert_int_equal(wire->received[TO_SERVER].strays, 1);
	assert_int_equal(wire_data(wire, 502, "e"), DROP_none);
	assert_received(wire, TO_SERVER, "cde");
	assert_counted(wire, stream_midstream, 1);
	wire_destroy(wire);
}

static void in_the_middle_an_ack_says_where_bytes_start(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_ack(wire, 500);
	assert_int_equal(wire_data(wire, 502, "cd"), DROP_none);
	assert_int_equal(wire_data(wire, 500, "ab"), DROP_none);
	assert_received(wire, TO_SERVER, "abcd");
	wire_destroy(wire);
}

static void in_the_middle_bytes_in_flight_before_are_no_gap(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_ack(wire, 500);
	assert_int_equal(wire_data(wire, 600, "ab"), DROP_none);
	wire_ack(wire, 602);
	assert_received(wire, TO_SERVER, "ab");
	assert_counted(wire, stream_gap, 0);
	wire_destroy(wire);
}

static void in_the_middle_a_decoy_cannot_make_a_hole(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_ack(wire, 500);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_SYN, 100 }), DROP_none);
	assert_int_equal(wire_data(wire, 496, "xx"), DROP_none);
	assert_int_equal(wire_data(wire, 500, "ab"), DROP_none);
	assert_received(wire, TO_SERVER, "xx?\?ab");
	wire_destroy(wire);
}

static void a_fin_counts_once_it_is_in_order(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_FIN | TCP_ACK, 2, 1, SPAN("b") }),
			 DROP_none);
	assert_int_equal(wire->received[TO_SERVER].closes, 0);
	assert_int_equal(wire_data(wire, 1, "a"), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_FIN | TCP_ACK, 3, 1 }), DROP_none);
	assert_int_equal(wire->received[TO_SERVER].closes, 1);
	assert_false(stream_closed(&wire->stream));
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_FIN | TCP_ACK, 1, 4 }), DROP_none);
	assert_true(stream_closed(&wire->stream));
	assert_int_equal(wire->stream.side[TO_SERVER].window.start, 0);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 4, 2 }), DROP_none);
	assert_int_equal(arena_used(wire->context.arena), 0);
	wire_destroy(wire);
}

static void an_acknowledged_fin_closes_the_hole_before_it(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_FIN | TCP_ACK, 2, 1 }), DROP_none);
	wire_ack(wire, 3);
	assert_received(wire, TO_SERVER, "?");
	assert_int_equal(wire->received[TO_SERVER].closes, 1);
	wire_destroy(wire);
}

static void a_reset_frees_nothing_and_adds_nothing(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 1, "ab"), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_RST, 1000 }), DROP_none);
	assert_false(stream_closed(&wire->stream));
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_RST, 3, 0, SPAN("XX") }), DROP_none);
	assert_true(stream_closed(&wire->stream));
	assert_int_equal(wire->received[TO_CLIENT].closes, 0);
	assert_int_equal(wire_data(wire, 3, "cd"), DROP_none);
	assert_received(wire, TO_SERVER, "abcd");
	assert_false(stream_closed(&wire->stream));
	assert_int_equal(wire->stream.side[TO_SERVER].window.start, 0);
	wire_destroy(wire);
}

static void a_sensor_takes_a_reset_for_a_close(void **state)
{
	struct wire *wire = wire_create(NULL, false);
	wire_handshake(wire);
	wire_send(wire, (struct tcp){ TO_CLIENT, TCP_RST, 2 }); /* the answer to a wrong ACK */
	assert_false(stream_closed(&wire->stream));
	wire_send(wire, (struct tcp){ TO_CLIENT, TCP_RST, 1 });
	assert_int_equal(wire->received[TO_SERVER].closes, 1);
	wire_destroy(wire);
}

static void no_bytes_follow_a_fin_that_may_have_been_ignored(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_FIN | TCP_ACK, 1, 1, SPAN("ab") }),
			 DROP_none);
	assert_int_equal(wire_data(wire, 1, "ab"), DROP_none);
	assert_int_equal(wire_data(wire, 3, "c"), DROP_stream_ambiguous);
	wire_ack(wire, 4);
	assert_int_equal(wire_data(wire, 3, "?"), DROP_none); /* a keep-alive */
	assert_received(wire, TO_SERVER, "ab");
	wire_destroy(wire);
}

static void urgent_data_is_kept(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	enum { FLAGS_AT = 33 };
	wire_handshake(wire);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK | TCP_URG, 1, 1, SPAN("ab") }),
			 DROP_none);
	assert_int_equal(wire->sent[FLAGS_AT], TCP_ACK | TCP_URG);
	assert_false(wire->sent_flags & PACKET_REWRITTEN);
	assert_received(wire, TO_SERVER, "ab");
	assert_counted(wire, stream_urgent, 1);
	wire_destroy(wire);
}

static void a_low_ttl_is_dropped_but_breaks_no_connection(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 1, 1, SPAN("X"), .ttl = 2 }),
			 DROP_stream_ambiguous);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 1, 1, SPAN("a"), .ttl = 50 }),
			 DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 2, 1, SPAN("b"), .ttl = 1 }),
			 DROP_stream_ambiguous);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 2, 1, SPAN("b"), .ttl = 1 }),
			 DROP_none);
	assert_received(wire, TO_SERVER, "ab");
	assert_counted(wire, stream_low_ttl, 2);
	wire_destroy(wire);
}

static void a_sensor_believes_a_low_ttl_once_it_is_acknowledged(void **state)
{
	struct wire *wire = wire_create(NULL, false);
	wire_handshake(wire);
	for (unsigned copy = 0; copy < 2; copy++)
		assert_int_equal(
			wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 1, 1, SPAN("a"), .ttl = 1 }),
			DROP_stream_ambiguous);
	wire_ack(wire, 2);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 2, 1, SPAN("b"), .ttl = 1 }),
			 DROP_none);
	assert_received(wire, TO_SERVER, "?b");
	wire_destroy(wire);
}

static void reversing_moves_windows_and_numbers(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 1, "ab"), DROP_none);
	stream_reverse(&wire->stream);
	uint32_t client_isn = wire->isn[TO_SERVER];
	wire->isn[TO_SERVER] = wire->isn[TO_CLIENT];
	wire->isn[TO_CLIENT] = client_isn;
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_ACK, 1, 1, SPAN("aX") }),
			 DROP_stream_conflict);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_ACK, 1, 1, SPAN("abc") }), DROP_none);
	assert_received(wire, TO_CLIENT, "c");
	assert_true(window_equals(&wire->stream.side[TO_CLIENT].window, 0, SPAN("abc")));
	wire_destroy(wire);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(established_follows_the_handshake),
		cmocka_unit_test(a_split_handshake_works),
		cmocka_unit_test(fast_open_is_delivered_once_even_if_refused),
		cmocka_unit_test(the_receiver_picks_among_syns),
		cmocka_unit_test(a_syn_in_mid_connection_moves_nothing),
		cmocka_unit_test(a_flow_met_in_the_middle_is_inspected),
		cmocka_unit_test(in_the_middle_an_ack_says_where_bytes_start),
		cmocka_unit_test(in_the_middle_bytes_in_flight_before_are_no_gap),
		cmocka_unit_test(in_the_middle_a_decoy_cannot_make_a_hole),
		cmocka_unit_test(a_fin_counts_once_it_is_in_order),
		cmocka_unit_test(an_acknowledged_fin_closes_the_hole_before_it),
		cmocka_unit_test(a_reset_frees_nothing_and_adds_nothing),
		cmocka_unit_test(a_sensor_takes_a_reset_for_a_close),
		cmocka_unit_test(no_bytes_follow_a_fin_that_may_have_been_ignored),
		cmocka_unit_test(urgent_data_is_kept),
		cmocka_unit_test(a_low_ttl_is_dropped_but_breaks_no_connection),
		cmocka_unit_test(a_sensor_believes_a_low_ttl_once_it_is_acknowledged),
		cmocka_unit_test(reversing_moves_windows_and_numbers),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
