#include "hostile/talk.h"

#include "test.h"

enum { CLIENT_PORT = 40000, MAX_FLIGHT_SEGMENTS = 48, MAX_FLIGHT_BYTES = 60000, MAX_FRAGMENTS = 256 };
enum { MAX_HOPS = 40, FAR_AWAY = 1 << 20, NEAR_WRAP = 300, LONG_STORY = 6000, MAX_EXTENSIONS = 12 };
/* Flights in a row that may bring no progress. An honest sender is never so unlucky. */
enum { HONEST_PATIENCE = 200, ATTACKER_PATIENCE = 4 };

struct range {
	size_t from, len;
};

static uint32_t below(struct talk *talk, size_t bound)
{
	return random_below(&talk->seed, (uint32_t)bound);
}

static bool percent(struct talk *talk, uint32_t chance)
{
	return below(talk, 100) < chance;
}

static bool is_attacker(const struct talk *talk, enum direction direction)
{
	return talk->decoy &&
	       (talk->story->said[direction].mark || (talk->story->urgent_at && direction == TO_SERVER));
}

static void on_forward(void *user, const struct gate_frame *frame)
{
	struct talk *talk = user;
	struct receiver *receiver = &talk->receivers[frame->port];
	size_t had = receiver->len + receiver->end;
	if (!percent(talk, talk->disorder / 4)) /* else lost beyond weir */
		receiver_take(receiver, frame);
	/* A SYN may pass, since a new connection may use the same ports. */
	talk->leaked_after_block |= talk->is_blocked && receiver->len + receiver->end > had;
}

static void enter(void *user, struct gate_frame *frame)
{
	struct talk *talk = user;
	talk->gate->forward = on_forward;
	talk->gate->user = talk;
	gate_send(talk->gate, frame);
	talk->gate->forward = NULL;
	talk->is_blocked = talk->gate->drops[DROP_rule] + talk->gate->drops[DROP_policy] > talk->rule_drops;
}

/* Cuts a range into at most `room` pieces, and shuffles them as much as the network does. */
static size_t cut(struct talk *talk, struct range whole, uint32_t unit, uint32_t max_units,
		  struct range *pieces, size_t room)
{
	size_t count = 0;
	for (size_t at = 0; at < whole.len && count < room; at += pieces[count++].len)
		pieces[count] = (struct range){
			whole.from + at, min_u64(whole.len - at, (size_t)unit * (1 + below(talk, max_units)))
		};
	for (size_t i = count; i > 1; i--) {
		size_t other = percent(talk, 2 * talk->disorder) ? below(talk, i) : i - 1;
		struct range piece = pieces[other];
		pieces[other] = pieces[i - 1];
		pieces[i - 1] = piece;
	}
	return count;
}

static void send_fragment(struct talk *talk, const struct gate_frame *whole, struct range piece)
{
	struct span data = forge_ip_payload(whole);
	bool is_spare = talk->gate->counters.value[COUNTER_defrag_rebuilt] > talk->datagrams;
	uint64_t dropped = talk->gate->dropped;
	enter(talk, forge_fragment(whole, talk->fragment_id, piece.from,
				   (struct span){ data.data + piece.from, piece.len },
				   piece.from + piece.len < data.len));
	talk->spare_fragments += is_spare ? talk->gate->dropped - dropped : 0;
}

/* Fragments of `rival`, if given, are mixed in. */
static void send_fragments(struct talk *talk, const struct segment *segment, const struct segment *rival)
{
	struct gate_frame *whole = forge_frame(&talk->connection, segment);
	struct gate_frame *other = forge_frame(&talk->connection, rival ? rival : segment);
	struct range pieces[MAX_FRAGMENTS], all = { 0, forge_ip_payload(whole).len };
	size_t count = cut(talk, all, 8, 1 + below(talk, all.len / 8), pieces, MAX_FRAGMENTS);
	talk->fragment_id++;
	talk->datagrams = talk->gate->counters.value[COUNTER_defrag_rebuilt];
	for (size_t i = 0; i < count; i++) {
		if (percent(talk, rival ? 40 : talk->disorder / 2)) {
			struct range extra = pieces[below(talk, count)];
			if (rival && percent(talk, 50))
				extra.len = min_u64(extra.len + 8, all.len - extra.from);
			send_fragment(talk, other, extra);
		}
		send_fragment(talk, whole, pieces[i]);
	}
	gate_frame_release(whole);
	gate_frame_release(other);
}

static struct segment segment_of(const struct talk *talk, const struct story *story, enum direction direction,
				 struct range range)
{
	const struct text *text = range.from + range.len <= story->said[direction].len
					  ? &story->said[direction]
					  : &talk->story->said[direction];
	return (struct segment){ direction,
				 talk->first_seq[direction] + (uint32_t)range.from,
				 receiver_next_seq(&talk->receivers[!direction]),
				 TCP_ACK,
				 FORGE_TTL,
				 .payload = { text->bytes + range.from, range.len } };
}

static struct segment bare_segment(const struct talk *talk, enum direction direction)
{
	size_t sent =
		talk->sent_fin[direction] ? talk->story->said[direction].len : talk->receivers[direction].len;
	struct segment segment = segment_of(talk, talk->story, direction, (struct range){ sent, 0 });
	segment.seq += talk->sent_fin[direction];
	return segment;
}

/* In the victim's name, but from the attacker's side of the wire. */
static void send_spoofed(struct talk *talk, const struct segment *segment)
{
	struct gate_frame *frame = forge_frame(&talk->connection, segment);
	frame->port = !frame->port;
	gate_send(talk->gate, frame);
}

/* Makes it likely that the receiver discards a segment which weir sees. */
static void spoil(struct talk *talk, struct segment *segment)
{
	unsigned how = below(talk, 4);
	segment->bad_checksum = how == 0;
	if (how == 1)
		segment->ttl = (uint8_t)(1 + below(talk, MAX_HOPS));
	if (how == 2)
		segment->seq += below(talk, 2) ? FAR_AWAY : -FAR_AWAY;
}

/* Tries to make weir believe that the connection has ended, and that a new one goes on from the same number.
 */
static void feign_new_connection(struct talk *talk, enum direction direction)
{
	struct segment own = bare_segment(talk, direction), victims = bare_segment(talk, !direction);
	unsigned how = below(talk, 4);
	own.flags = victims.flags = how == 0 ? TCP_RST : TCP_FIN | TCP_ACK;
	if (how < 2) {
		bool victim_is_done = talk->acked[!direction] == talk->story->said[!direction].len;
		forge_send(&talk->connection, &own);
		send_spoofed(talk, &victims);
		victims.flags = TCP_FIN | TCP_ACK;
		talk->victim_has_closed |= victim_is_done;
		if (victim_is_done) /* it may close its half, and read on */
			forge_send(&talk->connection, &victims);
	} else if (how == 2 &&
		   !talk->victim_has_closed) { /* a host in its handshake resets a wrong ACK, and lives on */
		victims.flags = TCP_RST;
		victims.seq = talk->first_seq[!direction] + (uint32_t)talk->acked[!direction] + 1;
		forge_send(&talk->connection, &victims);
	}
	own.seq--;
	own.flags = TCP_SYN;
	forge_send(&talk->connection, &own);
	victims = bare_segment(talk, !direction);
	victims.seq--;
	victims.flags = TCP_SYN | TCP_ACK;
	if (how == 3)
		send_spoofed(talk, &victims);
}

static void play_trick(struct talk *talk, enum direction direction, struct range range)
{
	struct segment decoy = segment_of(talk, talk->decoy, direction, range);
	struct segment other = bare_segment(talk, !direction);
	switch (below(talk, 8)) {
	case 0:
		other = segment_of(talk, talk->story, direction, range);
		send_fragments(talk, &other, &decoy);
		break;
	case 1:
		decoy.flags =
			(uint8_t[]){ TCP_RST, TCP_RST | TCP_ACK, TCP_FIN | TCP_ACK, TCP_SYN }[below(talk, 4)];
		decoy.payload.len *= below(talk, 2);
		decoy.seq -= decoy.flags == TCP_SYN;
		spoil(talk, &decoy);
		forge_send(&talk->connection, &decoy);
		break;
	case 2:
		spoil(talk, &decoy);
		forge_send(&talk->connection, &decoy);
		other.ack = decoy.seq + (uint32_t)range.len;
		send_spoofed(talk, &other);
		break;
	case 3:
		feign_new_connection(talk, direction);
		break;
	default:
		range.from -= below(talk, min_u64(range.from, talk->max_segment) + 1);
		decoy = segment_of(talk, talk->decoy, direction, range);
		spoil(talk, &decoy);
		forge_send(&talk->connection, &decoy);
	}
}

static void send_range(struct talk *talk, enum direction direction, struct range range)
{
	struct segment segment = segment_of(talk, talk->story, direction, range);
	size_t urgent_at = talk->story->urgent_at;
	if (direction == TO_SERVER && urgent_at && urgent_at - range.from < range.len) {
		segment.flags |= TCP_URG;
		segment.urgent = (uint16_t)(urgent_at - range.from + 1);
	}
	if (talk->closes && range.from + range.len == talk->story->said[direction].len) {
		segment.flags |= TCP_FIN;
		talk->sent_fin[direction] = true;
	}
	segment.extensions = percent(talk, 10) ? (uint8_t)below(talk, MAX_EXTENSIONS) : 0;
	if (percent(talk, talk->fragmenting))
		send_fragments(talk, &segment, NULL);
	else
		forge_send(&talk->connection, &segment);
}

/* The receiver of `direction` acknowledges; its sender may not hear of it. */
static void acknowledge(struct talk *talk, enum direction direction)
{
	struct segment ack = bare_segment(talk, !direction);
	forge_send(&talk->connection, &ack);
	if (!percent(talk, talk->disorder))
		talk->acked[direction] = talk->receivers[direction].len;
}

static void send_flight(struct talk *talk, enum direction direction, size_t end)
{
	static const uint8_t chatter[FORGE_MSS];
	struct range pieces[MAX_FLIGHT_SEGMENTS];
	struct range unsent = { talk->acked[direction],
				min_u64(end - talk->acked[direction], MAX_FLIGHT_BYTES) };
	size_t count = cut(talk, unsent, 1, talk->max_segment, pieces, MAX_FLIGHT_SEGMENTS);
	for (size_t i = 0; i < count; i++) {
		if (is_attacker(talk, direction) && percent(talk, talk->trickery))
			play_trick(talk, direction, pieces[i]);
		if (!percent(talk, talk->disorder / 4)) /* else lost before weir */
			send_range(talk, direction, pieces[i]);
		if (percent(talk, talk->disorder / 2))
			send_range(talk, direction, pieces[below(talk, i + 1)]);
		if (percent(talk, 25))
			acknowledge(talk, direction);
		if (talk->is_crowded && percent(talk, 5))
			forge_say(&talk->neighbour, below(talk, 2), (struct span){ chatter, sizeof chatter },
				  FORGE_MSS);
	}
	acknowledge(talk, direction);
}

/* RFC 9293 section 3.8.4: one number back, with a byte of garbage or none. */
static void keep_alive(struct talk *talk, enum direction direction)
{
	struct segment probe = bare_segment(talk, direction);
	probe.seq--;
	probe.payload = below(talk, 2) ? SPAN("\xff") : SPAN("");
	forge_send(&talk->connection, &probe);
}

static bool tell_turn(struct talk *talk, const struct story_turn *turn)
{
	unsigned patience = talk->decoy ? ATTACKER_PATIENCE : HONEST_PATIENCE;
	for (unsigned idle = 0; talk->acked[turn->direction] < turn->end; idle++) {
		size_t before = talk->acked[turn->direction];
		if (idle == patience)
			return false;
		send_flight(talk, turn->direction, turn->end);
		if (talk->acked[turn->direction] > before)
			idle = 0;
	}
	if (percent(talk, 20))
		keep_alive(talk, below(talk, 2));
	if (percent(talk, talk->disorder / 2)) /* a copy that the network delayed */
		forge_send(&talk->connection, &talk->syns[below(talk, 2)]);
	return true;
}

static void shake_hands(struct talk *talk)
{
	const struct story_turn *first = &talk->story->turns[0];
	bool has_data = first->direction == TO_SERVER && percent(talk, 20) &&
			(talk->decoy || !talk->story->urgent_at);
	const struct story *version =
		is_attacker(talk, TO_SERVER) && percent(talk, 50) ? talk->decoy : talk->story;
	struct range data = { 0, has_data ? 1 + below(talk, min_u64(first->end, FORGE_MSS)) : 0 };
	for (enum direction direction = TO_SERVER; direction <= TO_CLIENT; direction++, data.len = 0) {
		struct segment syn = segment_of(talk, version, direction, data);
		syn.seq--;
		syn.flags = direction == TO_SERVER ? TCP_SYN : TCP_SYN | TCP_ACK;
		do
			forge_send(&talk->connection, &syn);
		while (percent(talk, talk->disorder));
		talk->syns[direction] = syn;
	}
	talk->acked[TO_SERVER] = talk->receivers[TO_SERVER].len;
	acknowledge(talk, TO_CLIENT);
}

static void choose_conditions(struct talk *talk)
{
	static const uint32_t sizes[] = { 1, 2, 9, 9, 40, 40, 200, FORGE_MSS }, rates[] = { 0, 0, 5, 20, 50 };
	bool is_long = talk->story->said[TO_SERVER].len + talk->story->said[TO_CLIENT].len > LONG_STORY;
	talk->max_segment = is_long ? FORGE_MSS : sizes[below(talk, COUNT_OF(sizes))];
	talk->disorder = rates[below(talk, COUNT_OF(rates))];
	talk->trickery = rates[1 + below(talk, COUNT_OF(rates) - 1)];
	talk->fragmenting = rates[below(talk, COUNT_OF(rates))];
	talk->closes = !talk->decoy && percent(talk, 50);
	talk->connection = (struct connection){ .port = { CLIENT_PORT, talk->story->port },
						.is_ipv6 = percent(talk, 40),
						.send = enter,
						.user = talk };
	talk->neighbour = (struct connection){
		.client = 1, .port = { CLIENT_PORT, 1 }, .send = forge_to_gate, .user = talk->gate
	};
	for (unsigned direction = 0; direction < 2; direction++) {
		struct habits habits = { .hops = (uint8_t)(1 + below(talk, MAX_HOPS)) };
		habits.last_segment_wins = below(talk, 2);
		habits.last_fragment_wins = below(talk, 2);
		habits.takes_syn_data = below(talk, 2);
		habits.heeds_fin = talk->closes;
		talk->first_seq[direction] =
			percent(talk, 30) ? 0 - below(talk, NEAR_WRAP) : (uint32_t)random_next(&talk->seed);
		talk->acked[direction] = talk->sent_fin[direction] = 0;
		receiver_init(&talk->receivers[direction], habits, talk->first_seq[direction]);
	}
}

void talk_run(struct talk *talk)
{
	talk->rule_drops = talk->gate->drops[DROP_rule] + talk->gate->drops[DROP_policy];
	talk->is_blocked = talk->victim_has_closed = talk->leaked_after_block = false;
	talk->spare_fragments = 0;
	choose_conditions(talk);
	shake_hands(talk);
	for (unsigned i = 0; i < talk->story->turn_count && tell_turn(talk, &talk->story->turns[i]); i++)
		;
	talk->spare_fragments += talk->gate->held;
	gate_drain(talk->gate);
}

bool talk_delivered(const struct talk *talk, enum direction direction, size_t len)
{
	const struct receiver *receiver = &talk->receivers[direction];
	return receiver->len >= len && !memcmp(receiver->bytes, talk->story->said[direction].bytes, len);
}
