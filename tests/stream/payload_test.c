#include "stream/wire.h"

static const uint8_t filler[1000];

/* The client sends `count` segments of `filler`. */
static void send_filler(struct wire *wire, uint32_t seq, unsigned count)
{
	for (; count--; seq += sizeof filler)
		assert_int_equal(
			wire_send(wire,
				  (struct tcp){ TO_SERVER, TCP_ACK, seq, 1, { filler, sizeof filler } }),
			DROP_none);
}

static void a_filled_hole_unlocks_what_waits(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 7, "gh"), DROP_none);
	assert_int_equal(wire_data(wire, 3, "cd"), DROP_none);
	assert_received(wire, TO_SERVER, "");
	assert_int_equal(wire_data(wire, 1, "ab"), DROP_none);
	assert_received(wire, TO_SERVER, "abcd");
	assert_int_equal(wire_data(wire, 4, "defghi"), DROP_none);
	assert_received(wire, TO_SERVER, "abcdefghi");
	assert_counted(wire, stream_out_of_order, 2);
	wire_destroy(wire);
}

static void a_differing_resend_is_dropped_until_acknowledged(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 1, "abcd"), DROP_none);
	assert_int_equal(wire_data(wire, 1, "abcd"), DROP_none);
	assert_int_equal(wire_data(wire, 3, "cXef"), DROP_stream_conflict);
	assert_received(wire, TO_SERVER, "abcd");
	wire_ack(wire, 3);
	assert_int_equal(wire_data(wire, 1, "XXcde"), DROP_none);
	assert_int_equal(wire_data(wire, 1, "XXX"), DROP_stream_conflict);
	wire_ack(wire, 6);
	assert_int_equal(wire_data(wire, 1, "XXXXX"), DROP_none);
	assert_received(wire, TO_SERVER, "abcde");
	assert_counted(wire, stream_conflict, 2);
	wire_destroy(wire);
}

static void a_segment_that_differs_from_held_bytes_leaves_no_trace(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 4, "de"), DROP_none);
	assert_int_equal(wire_data(wire, 3, "XXX"), DROP_stream_conflict);
	assert_int_equal(wire_data(wire, 1, "XXXX"), DROP_stream_conflict);
	assert_int_equal(wire_data(wire, 1, "abc"), DROP_none);
	assert_received(wire, TO_SERVER, "abcde");
	wire_destroy(wire);
}

static void passively_the_first_copy_wins(void **state)
{
	struct wire *wire = wire_create(NULL, false);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 1, "ab"), DROP_none);
	assert_int_equal(wire_data(wire, 5, "ef"), DROP_none);
	assert_int_equal(wire_data(wire, 5, "XXg"), DROP_stream_conflict);
	assert_int_equal(wire_data(wire, 2, "Xcd"), DROP_stream_conflict);
	assert_received(wire, TO_SERVER, "abcdefg");
	wire_destroy(wire);
}

static void passively_a_segment_in_order_beats_held_bytes(void **state)
{
	struct wire *wire = wire_create(NULL, false);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 2, "X"), DROP_none);
	assert_int_equal(wire_data(wire, 4, "XXfg"), DROP_none);
	assert_int_equal(wire_data(wire, 1, "abcde"), DROP_stream_conflict);
	assert_received(wire, TO_SERVER, "abcdefg");
	wire_destroy(wire);
}

static void keep_alives_pass(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 0, "?"), DROP_none);
	assert_int_equal(wire_data(wire, 1, "ab"), DROP_none);
	wire_ack(wire, 3);
	assert_int_equal(wire_data(wire, 2, "?"), DROP_none);
	assert_int_equal(wire_data(wire, 3, "c"), DROP_none);
	assert_int_equal(wire_data(wire, 3, "X"), DROP_stream_conflict);
	assert_received(wire, TO_SERVER, "abc");
	wire_destroy(wire);
}

static void without_acks_a_keep_alive_is_made_to_agree(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_SYN }), DROP_none);
	assert_int_equal(wire_data(wire, 1, "ab"), DROP_none);
	assert_int_equal(wire_data(wire, 2, "?"), DROP_none);
	assert_int_equal(wire->sent[WIRE_HEADERS], 'b');
	assert_true(wire->sent_flags & PACKET_REWRITTEN);
	assert_int_equal(wire_data(wire, 1, "aX"), DROP_stream_conflict);
	wire_destroy(wire);
}

static void an_ack_past_a_hole_is_a_gap(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 1, "a"), DROP_none);
	assert_int_equal(wire_data(wire, 4, "de"), DROP_none);
	wire_ack(wire, 3);
	assert_received(wire, TO_SERVER, "a");
	wire_ack(wire, 6);
	assert_received(wire, TO_SERVER, "a?\?de");
	assert_counted(wire, stream_gap_bytes, 2);
	/* Had that ACK been forged, these bytes would reach the receiver uninspected. */
	assert_int_equal(wire_data(wire, 2, "XX"), DROP_stream_ambiguous);
	assert_int_equal(wire_data(wire, 4, "def"), DROP_none);
	assert_received(wire, TO_SERVER, "a?\?def");
	wire_destroy(wire);
}

static void an_ack_of_unseen_bytes_waits_for_the_sender(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	wire_ack(wire, 3);
	assert_int_equal(wire_data(wire, 1, "ab"), DROP_none);
	wire_ack(wire, 5);
	assert_received(wire, TO_SERVER, "ab");
	assert_int_equal(wire_data(wire, 5, "ef"), DROP_none);
	assert_received(wire, TO_SERVER, "ab?\?ef");
	wire_destroy(wire);
}

static void a_forged_ack_far_ahead_changes_nothing(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 1, "a"), DROP_none);
	assert_int_equal(wire_data(wire, 3, "c"), DROP_none);
	wire_ack(wire, 5000);
	assert_int_equal(wire_data(wire, 1, "X"), DROP_stream_conflict);
	assert_int_equal(wire_data(wire, 2, "b"), DROP_none);
	assert_received(wire, TO_SERVER, "abc");
	wire_destroy(wire);
}

static void an_ack_outside_its_own_window_changes_nothing(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 2, "b"), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_ACK, 1 << 20, 3 }), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_ACK, -(1U << 20), 3 }), DROP_none);
	assert_int_equal(wire_data(wire, 1, "a"), DROP_none);
	assert_received(wire, TO_SERVER, "ab");
	wire_destroy(wire);
}

static void an_ack_from_the_wrong_side_of_the_wire_changes_nothing(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 1, "ab"), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_ACK, 1, 3, .port = 1 }), DROP_none);
	assert_int_equal(wire_data(wire, 1, "XX"), DROP_stream_conflict);
	wire_destroy(wire);
}

static void the_scaled_window_bounds_what_is_kept(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_SYN, .scale = 1 }), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_SYN | TCP_ACK, 0, 1, .scale = 7 }),
			 DROP_none);
	assert_int_equal(wire_data(wire, 900000, "probe"), DROP_none);
	assert_int_equal(wire_data(wire, 100000, "x"), DROP_stream_ambiguous);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_ACK, 1, 1, .window = 1000 }),
			 DROP_none);
	assert_int_equal(wire_data(wire, 100000, "x"), DROP_none);
	assert_int_equal(wire_data(wire, 130000, "x"), DROP_stream_ambiguous);
	assert_counted(wire, stream_out_of_window, 2);
	assert_int_equal(wire->received[TO_SERVER].strays, 3);
	wire_destroy(wire);
}

static void a_probe_has_one_version_and_moves_nothing_without_an_ack(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 200000, "far"), DROP_none);
	assert_int_equal(wire_data(wire, 200000, "far"), DROP_none);
	assert_int_equal(wire_data(wire, 200000, "FAR"), DROP_stream_conflict);
	assert_int_equal(wire_data(wire, 200003, "more"), DROP_stream_ambiguous);
	assert_int_equal(wire_data(wire, 1, "near"), DROP_none);
	assert_received(wire, TO_SERVER, "near");
	wire_destroy(wire);
}

static void more_than_a_window_missed_both_ways_is_a_gap(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 100001, 100001, SPAN("a") }),
			 DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_ACK, 100001, 100001 }), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 100001, 100001, SPAN("a") }),
			 DROP_none);
	assert_counted(wire, stream_gap_bytes, 100000);
	assert_int_equal(wire->received[TO_SERVER].text[100000], 'a');
	wire_destroy(wire);
}

static void bytes_before_the_syn_are_dropped(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, -3U, "XXXXa"), DROP_stream_ambiguous);
	assert_received(wire, TO_SERVER, "");
	wire_destroy(wire);
}

static void cut_off_bytes_are_a_gap(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 5, 1, SPAN("e"), .lost = 1 }),
			 DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 1, 1, SPAN("ab"), .lost = 2 }),
			 DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 1, 1, SPAN("ab"), .lost = 2 }),
			 DROP_none);
	assert_int_equal(wire_data(wire, 7, "g"), DROP_none);
	assert_received(wire, TO_SERVER, "ab?\?e?g");
	wire_destroy(wire);
}

static void the_end_of_the_flow_delivers_what_waits(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 2, "b"), DROP_none);
	assert_int_equal(wire_data(wire, 4, "d"), DROP_none);
	stream_drain(&wire->context, &wire->stream);
	assert_received(wire, TO_SERVER, "?b?d");
	wire_destroy(wire);
}

static void the_greediest_flow_meets_the_limit_first(void **state)
{
	struct settings settings = settings_default;
	settings.stream_reorder_memory = 10000;
	struct wire *wire = wire_create(&settings, true);
	wire_handshake(wire);
	send_filler(wire, 2, 5);
	assert_int_equal(
		wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 5002, 1, { filler, sizeof filler } }),
		DROP_stream_no_room);
	struct stream other = { 0 };
	wire_send_on(wire, &other, (struct tcp){ TO_SERVER, TCP_SYN });
	assert_int_equal(wire_send_on(wire, &other,
				      (struct tcp){ TO_SERVER, TCP_ACK, 2, 1, { filler, sizeof filler } }),
			 DROP_none);
	stream_discard(&wire->context, &other);
	assert_int_equal(wire_data(wire, 1, "a"), DROP_none);
	assert_int_equal(wire->received[TO_SERVER].len, 5001);
	assert_counted(wire, stream_gap, 0);
	wire_destroy(wire);
}

static void at_the_limit_a_sensor_gives_up_holes(void **state)
{
	struct settings settings = settings_default;
	settings.stream_reorder_memory = 64;
	struct wire *wire = wire_create(&settings, false);
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 2, "b"), DROP_none);
	assert_int_equal(wire_data(wire, 4, "d"), DROP_stream_no_room);
	assert_received(wire, TO_SERVER, "?b?d");
	wire_destroy(wire);
}

static void a_sensor_that_loses_the_acks_still_follows(void **state)
{
	struct settings settings = settings_default;
	settings.stream_unacked = 80000;
	struct wire *wire = wire_create(&settings, false);
	wire_handshake(wire);
	send_filler(wire, 2, 100);
	assert_counted(wire, stream_gap_bytes, 1);
	assert_int_equal(wire->received[TO_SERVER].len, 100001);
	wire_destroy(wire);
}

static void acknowledged_bytes_go_but_for_the_window(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	send_filler(wire, 1, 20);
	assert_int_equal(wire_frames_alive(), 20);
	wire_ack(wire, 20001);
	assert_int_equal(wire->stream.side[TO_SERVER].window.start, 14000);
	assert_int_equal(wire_frames_alive(), 6);
	wire_destroy(wire);
}

static void history_stands_in_for_acks(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_SYN }), DROP_none);
	send_filler(wire, 1, 100);
	assert_int_equal(wire_data(wire, 40000, "XX"), DROP_stream_conflict);
	assert_int_equal(wire_data(wire, 1, "XX"), DROP_none);
	assert_counted(wire, stream_unchecked, 1);
	assert_int_equal(wire->received[TO_SERVER].strays, 1);
	wire->settings.uninspected = UNINSPECTED_DROP;
	assert_int_equal(wire_data(wire, 1, "XX"), DROP_uninspected);
	wire_destroy(wire);
}

static void a_first_copy_cannot_be_pushed_out(void **state)
{
	struct settings settings = settings_default;
	settings.stream_unacked = 70000;
	struct wire *wire = wire_create(&settings, true);
	wire_handshake(wire);
	send_filler(wire, 1, 100);
	assert_int_equal(wire_data(wire, 1, "XX"), DROP_stream_ambiguous);
	wire_destroy(wire);
}

static void a_shrunken_window_is_uninspected(void **state)
{
	struct settings settings = settings_default;
	settings.stream_frames = 0;
	settings.stream_memory = 4096;
	struct wire *wire = wire_create(&settings, true);
	wire_handshake(wire);
	send_filler(wire, 1, 4);
	assert_int_equal(wire_data(wire, 4001, "a"), DROP_none);
	assert_counted(wire, stream_shrunken, 1);
	wire->settings.uninspected = UNINSPECTED_DROP;
	assert_int_equal(wire_data(wire, 4002, "b"), DROP_uninspected);
	assert_int_equal(wire->received[TO_SERVER].len, 4001);
	wire_destroy(wire);
}

static void a_forgotten_last_byte_is_no_keep_alive(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire->settings.uninspected = UNINSPECTED_DROP;
	wire_handshake(wire);
	assert_int_equal(wire_data(wire, 1, "a"), DROP_none);
	window_clear(wire->context.store, &wire->stream.side[TO_SERVER].window, 0);
	assert_int_equal(wire_data(wire, 1, "X"), DROP_uninspected);
	wire_destroy(wire);
}

static void opaque_bytes_are_delivered_and_not_kept(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	stream_set_encrypted(&wire->context, &wire->stream, TO_SERVER, true);
	send_filler(wire, 1, 3);
	send_filler(wire, 1, 3);
	assert_int_equal(wire_frames_alive(), 0);
	assert_int_equal(wire->received[TO_SERVER].len, 3000);
	assert_counted(wire, stream_unchecked, 0);
	wire_destroy(wire);
}

static void discard(struct wire *wire, enum direction direction)
{
	stream_discard(&wire->context, &wire->stream);
}

static void the_sink_may_discard_the_stream(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	wire_handshake(wire);
	wire->on_data = discard;
	assert_int_equal(wire_data(wire, 2, "b"), DROP_none);
	assert_int_equal(wire_data(wire, 5, "e"), DROP_none);
	assert_int_equal(wire_data(wire, 1, "abcd"), DROP_none);
	assert_int_equal(wire_data(wire, 2, "bcd"), DROP_none);
	assert_received(wire, TO_SERVER, "a");
	wire_destroy(wire);
}

static void endless_one_byte_holes_are_all_filled(void **state)
{
	struct wire *wire = wire_create(NULL, true);
	enum { BYTES = 30000 };
	wire_handshake(wire);
	for (uint32_t seq = BYTES; seq; seq -= 2)
		assert_int_equal(wire_data(wire, seq, "b"), DROP_none);
	for (uint32_t seq = 1; seq < BYTES; seq += 2)
		assert_int_equal(wire_data(wire, seq, "a"), DROP_none);
	assert_int_equal(wire->received[TO_SERVER].len, BYTES);
	assert_string_equal(wire->received[TO_SERVER].text + BYTES - 4, "abab");
	wire_destroy(wire);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_filled_hole_unlocks_what_waits),
		cmocka_unit_test(a_differing_resend_is_dropped_until_acknowledged),
		cmocka_unit_test(a_segment_that_differs_from_held_bytes_leaves_no_trace),
		cmocka_unit_test(passively_the_first_copy_wins),
		cmocka_unit_test(passively_a_segment_in_order_beats_held_bytes),
		cmocka_unit_test(keep_alives_pass),
		cmocka_unit_test(without_acks_a_keep_alive_is_made_to_agree),
		cmocka_unit_test(an_ack_past_a_hole_is_a_gap),
		cmocka_unit_test(an_ack_of_unseen_bytes_waits_for_the_sender),
		cmocka_unit_test(a_forged_ack_far_ahead_changes_nothing),
		cmocka_unit_test(an_ack_outside_its_own_window_changes_nothing),
		cmocka_unit_test(an_ack_from_the_wrong_side_of_the_wire_changes_nothing),
		cmocka_unit_test(the_scaled_window_bounds_what_is_kept),
		cmocka_unit_test(a_probe_has_one_version_and_moves_nothing_without_an_ack),
		cmocka_unit_test(more_than_a_window_missed_both_ways_is_a_gap),
		cmocka_unit_test(bytes_before_the_syn_are_dropped),
		cmocka_unit_test(cut_off_bytes_are_a_gap),
		cmocka_unit_test(the_end_of_the_flow_delivers_what_waits),
		cmocka_unit_test(the_greediest_flow_meets_the_limit_first),
		cmocka_unit_test(at_the_limit_a_sensor_gives_up_holes),
		cmocka_unit_test(a_sensor_that_loses_the_acks_still_follows),
		cmocka_unit_test(acknowledged_bytes_go_but_for_the_window),
		cmocka_unit_test(history_stands_in_for_acks),
		cmocka_unit_test(a_first_copy_cannot_be_pushed_out),
		cmocka_unit_test(a_shrunken_window_is_uninspected),
		cmocka_unit_test(a_forgotten_last_byte_is_no_keep_alive),
		cmocka_unit_test(opaque_bytes_are_delivered_and_not_kept),
		cmocka_unit_test(the_sink_may_discard_the_stream),
		cmocka_unit_test(endless_one_byte_holes_are_all_filled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
