/*
 * Generated conversations against models of a receiver. Whatever is lost, reordered, resent or forged, each
 * byte that the receiver assembles was given to the sink, the same, before the segment that completed it
 * left. An honest conversation also arrives whole, and nothing of it is dropped. WEIR_ROUNDS asks for a
 * longer run.
 */
#include "stream/wire.h"

enum { MAX_MESSAGE = 3000, ROOM = 2 * MAX_MESSAGE, ROUNDS = 2000, MAX_STEPS = 1000000 };
enum policy { FIRST_WINS, LAST_WINS, POLICIES };

struct receiver {
	enum policy policy;
	uint8_t byte[ROOM];
	bool has[ROOM];
	uint32_t next;
};

struct talk {
	uint64_t seed;
	struct wire *wire;
	struct receiver receiver;
	bool hostile, tiny_limits, sees_acks;
	uint8_t message[MAX_MESSAGE];
	uint32_t len, max_segment;
	uint32_t acked; /* as far as the sender knows */
};

static uint32_t below(struct talk *talk, uint32_t bound)
{
	return random_below(&talk->seed, bound);
}

static void receive(struct talk *talk, uint32_t offset, size_t len)
{
	struct receiver *receiver = &talk->receiver;
	const struct received *inspected = &talk->wire->received[TO_SERVER];
	for (uint32_t at = (uint32_t)max_u64(offset, receiver->next); at < offset + len; at++) {
		if (!receiver->has[at] || receiver->policy == LAST_WINS)
			receiver->byte[at] = talk->wire->sent[WIRE_HEADERS + at - offset];
		receiver->has[at] = true;
	}
	for (; receiver->has[receiver->next]; receiver->next++) {
		assert_true(receiver->next < inspected->len);
		assert_int_equal(receiver->byte[receiver->next], (uint8_t)inspected->text[receiver->next]);
	}
}

static void send_bytes(struct talk *talk, struct tcp tcp, bool arrives)
{
	enum drop_reason reason = wire_send(talk->wire, tcp);
	if (!talk->hostile && !(talk->tiny_limits && reason == DROP_stream_no_room))
		assert_int_equal(reason, DROP_none);
	if (!reason && arrives)
		receive(talk, tcp.seq - 1, tcp.bytes.len);
}

/* Somewhere near what the sender has yet to get through. */
static struct tcp pick_segment(struct talk *talk)
{
	uint32_t spread = 4 * talk->max_segment;
	uint32_t offset = below(talk, 3) ? talk->acked + below(talk, 2 * spread) : talk->acked;
	offset = (uint32_t)min_u64(offset - min_u64(offset, below(talk, spread / 2)), talk->len - 1);
	size_t len = min_u64(1 + below(talk, talk->max_segment), talk->len - offset);
	return (struct tcp){ TO_SERVER, TCP_ACK, offset + 1, 1, { talk->message + offset, len } };
}

static void send_trick(struct talk *talk)
{
	uint8_t other[MAX_MESSAGE];
	struct tcp tcp = pick_segment(talk);
	memcpy(other, tcp.bytes.data, tcp.bytes.len);
	other[below(talk, (uint32_t)tcp.bytes.len)] ^= 1;
	tcp.bytes.data = other;
	bool arrives = false;
	switch (below(talk, 8)) {
	case 0:
		tcp.ttl = 1;
		break;
	case 1:
		tcp.flags = TCP_RST;
		break;
	case 2:
		tcp.flags = TCP_SYN;
		tcp.seq++;
		break;
	case 3:
		tcp.flags |= TCP_FIN;
		break;
	case 4:
		tcp.seq += 1U << (27 + below(talk, 5));
		break;
	case 5: /* in the receiver's name, from the sender's side of the wire */
		if (talk->sees_acks)
			tcp = (struct tcp){ TO_CLIENT, TCP_ACK, 1, tcp.seq, .port = 1 };
		break;
	default:
		arrives = below(talk, 2);
	}
	send_bytes(talk, tcp, arrives);
}

static void send_ack(struct talk *talk)
{
	if (talk->sees_acks)
		wire_ack(talk->wire, talk->receiver.next + 1);
	if (below(talk, 4))
		talk->acked = talk->receiver.next;
}

static void send_keep_alive(struct talk *talk)
{
	if (talk->acked && talk->acked == talk->wire->received[TO_SERVER].len)
		send_bytes(talk, (struct tcp){ TO_SERVER, TCP_ACK, talk->acked, 1, SPAN("?") }, true);
}

static void open_connection(struct talk *talk)
{
	struct settings settings = settings_default;
	if (talk->tiny_limits) {
		settings.stream_frames = below(talk, 3);
		settings.stream_reorder_memory = below(talk, 4000);
	}
	if (talk->tiny_limits && talk->hostile) {
		settings.stream_window = 64;
		settings.stream_memory = settings.stream_history = settings.stream_unacked =
			64 + below(talk, 2000);
		settings.uninspected = UNINSPECTED_DROP;
	}
	talk->wire = wire_create(&settings, true);
	talk->wire->isn[TO_SERVER] = (below(talk, 2) << 31) - below(talk, talk->len);
	size_t on_syn = below(talk, 4) ? 0 : below(talk, talk->len);
	wire_send(talk->wire, (struct tcp){ TO_SERVER, TCP_SYN, 0, 0, { talk->message, on_syn } });
	if (below(talk, 2))
		receive(talk, 0, on_syn);
	if (talk->sees_acks)
		wire_send(talk->wire,
			  (struct tcp){ TO_CLIENT, TCP_SYN | TCP_ACK, 0, talk->receiver.next + 1 });
}

/* Returns how many bytes the receiver assembled. */
static uint32_t converse(uint64_t seed, bool hostile, bool tiny_limits)
{
	struct talk talk = { .seed = seed, .hostile = hostile, .tiny_limits = tiny_limits };
	talk.receiver.policy = below(&talk, POLICIES);
	talk.sees_acks = below(&talk, 4);
	talk.max_segment = 1U << below(&talk, 11);
	talk.len = 1 + below(&talk, (uint32_t)min_u64(MAX_MESSAGE, 40 * talk.max_segment));
	for (uint32_t at = 0; at < talk.len; at++)
		talk.message[at] = (uint8_t)below(&talk, 256);
	open_connection(&talk);
	/* A hostile sender may wedge its own connection. */
	for (unsigned step = 0; talk.acked < talk.len && step < (hostile ? 400 : MAX_STEPS); step++) {
		unsigned choice = below(&talk, 16);
		if (choice < 4)
			send_ack(&talk);
		else if (choice == 4)
			send_keep_alive(&talk);
		else if (choice < 7 && hostile)
			send_trick(&talk);
		else
			send_bytes(&talk, pick_segment(&talk), below(&talk, 5));
	}
	assert_counted(talk.wire, stream_gap, 0);
	if (!hostile) {
		assert_int_equal(talk.receiver.next, talk.len);
		assert_memory_equal(talk.receiver.byte, talk.message, talk.len);
	}
	wire_destroy(talk.wire);
	return talk.receiver.next;
}

static void run(bool hostile, bool tiny_limits)
{
	const char *asked = getenv("WEIR_ROUNDS");
	uint64_t rounds = asked ? strtoull(asked, NULL, 10) : ROUNDS, assembled = 0;
	for (uint64_t seed = 0; seed < rounds; seed++)
		assembled += converse(seed, hostile, tiny_limits);
	assert_true(assembled > 100 * rounds);
}

static void honest_talk_arrives_whole(void **state)
{
	run(false, false);
}

static void honest_talk_arrives_whole_with_tiny_limits(void **state)
{
	run(false, true);
}

static void the_receiver_gets_only_what_was_judged(void **state)
{
	run(true, false);
}

static void the_receiver_gets_only_what_was_judged_with_tiny_limits(void **state)
{
	run(true, true);
}

static struct tcp random_segment(uint64_t *seed)
{
	static const uint8_t bytes[300];
	uint32_t spread = random_below(seed, 8) ? 600 : 6000;
	return (struct tcp){
		.direction = random_below(seed, 2),
		.flags = random_below(seed, 3) ? TCP_ACK : (uint8_t)random_next(seed),
		.seq = random_below(seed, spread),
		.ack = random_below(seed, spread),
		.bytes = { bytes, random_below(seed, 2) * random_below(seed, sizeof bytes) },
		.lost = random_below(seed, 8) ? 0 : (uint16_t)random_below(seed, 100),
		.ttl = random_below(seed, 16) ? 0 : 1,
	};
}

static void send_on_both_paths(struct wire *fast, struct wire *plain, struct tcp tcp)
{
	enum drop_reason reason = wire_send(fast, tcp);
	assert_int_equal(wire_send(plain, tcp), reason);
	for (unsigned direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
		const struct stream_side *side = &fast->stream.side[direction],
					 *twin = &plain->stream.side[direction];
		assert_int_equal(side->window.end, fast->received[direction].len);
		assert_int_equal(side->window.end, twin->window.end);
		assert_int_equal(side->acked_seq, twin->acked_seq);
		assert_int_equal(side->flags, twin->flags);
		assert_int_equal(side->window.start, twin->window.start);
		assert_int_equal(side->max_window, twin->max_window);
	}
}

static void both_paths_agree_on_nonsense_and_leak_nothing(void **state)
{
	unsigned routine_segments = 0;
	for (uint64_t round = 0; round < ROUNDS; round++) {
		uint64_t seed = round;
		struct settings settings = settings_default;
		settings.stream_reorder_memory = random_below(&seed, 4000);
		struct wire *wire = wire_create(&settings, round & 1),
			    *plain = wire_create(&settings, round & 1);
		plain->is_plain = true;
		for (unsigned step = 0; step < 60; step++) {
			struct tcp tcp = random_segment(&seed);
			const struct stream_side *side = &wire->stream.side[tcp.direction];
			if (side->window.end && random_below(&seed, 2))
				tcp.seq = side->next_seq - wire->isn[tcp.direction];
			const struct stream_side *peer = &wire->stream.side[!tcp.direction];
			if (round & 2 && side->next_seq && peer->next_seq && random_below(&seed, 8)) {
				tcp.seq = side->next_seq - wire->isn[tcp.direction];
				tcp.ack = peer->next_seq + 1 -
					  random_below(&seed, 4) * random_below(&seed, 100) -
					  wire->isn[!tcp.direction];
			}
			send_on_both_paths(wire, plain, tcp);
		}
		routine_segments += wire->routine_segments;
		stream_discard(&plain->context, &plain->stream);
		wire_destroy(wire);
		wire_destroy(plain);
	}
	assert_true(routine_segments > ROUNDS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(honest_talk_arrives_whole),
		cmocka_unit_test(honest_talk_arrives_whole_with_tiny_limits),
		cmocka_unit_test(the_receiver_gets_only_what_was_judged),
		cmocka_unit_test(the_receiver_gets_only_what_was_judged_with_tiny_limits),
		cmocka_unit_test(both_paths_agree_on_nonsense_and_leak_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
