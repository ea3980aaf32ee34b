#include "detect/readings.h"

#include "verdict/limit.h"

/* A reading's number has these bits. Number 0 is the flow itself. */
enum { REVERSED = 1, OUT_OF_BAND = 2, READINGS = 4 };
enum { SEQ_AT = 4, URGENT_POINTER_AT = 18, POINTER_OUT_OF_RANGE = UINT16_MAX };
enum { TELNET_IAC = 0xff, TELNET_DATA_MARK = 0xf2, ORACLE_BREAK = '!' };

struct urgent {
	bool is_awaited, is_estimate, has_come;
	uint8_t byte;
	uint32_t awaited_seq, last_seq;
};

struct readings {
	struct flow *flows[READINGS];
	struct urgent urgent[2];
	bool doubts_direction;
};

/* What inspecting a reading changes in the detector. */
struct visit {
	struct flow *flow;
	enum direction direction;
	bool headers_judged, payload_judged;
	uint8_t reversed_service;
};

static struct readings *readings_of(struct detector *detector)
{
	struct detect_flow *state = detector_flow_state(detector);
	if (state && !state->readings &&
	    !(state->readings = arena_zalloc(detector->arena, sizeof *state->readings)))
		limit_meet(detector, LIMIT_memory, COVERS_PAYLOAD);
	detector->match.flow->has_readings = state && state->readings;
	return state ? state->readings : NULL;
}

static bool is_reversed(const struct flow *reading, const struct flow *flow)
{
	return reading->port[TO_SERVER] != flow->port[TO_SERVER] ||
	       reading->address[TO_SERVER] != flow->address[TO_SERVER];
}

static struct visit enter(struct detector *detector, struct flow *reading, enum reading_mode mode)
{
	struct flow *flow = detector->match.flow;
	struct visit visit = { flow, detector->match.direction, detector->headers_judged,
			       detector->payload_judged, detector->reversed_service };
	bool reversed = is_reversed(reading, flow);
	for (unsigned direction = 0; direction < 2; direction++) {
		reading->packets[direction] = flow->packets[direction ^ reversed];
		stream_follow(&reading->stream.side[direction], &flow->stream.side[direction ^ reversed]);
	}
	detector->match.flow = reading;
	detector->real_flow = flow;
	detector->reversed_service = 0;
	detector->reading_mode = mode;
	/* Whom a rule with no contents names as the client is too much to guess against the ports. */
	detector->headers_judged =
		!reversed || flow_port_evidence(flow->port[TO_SERVER], flow->port[TO_CLIENT]);
	if (reading->rules_generation != detector->ruleset->generation) {
		reading->rules_generation = detector->ruleset->generation;
		detector_group_flow(detector);
	}
	return visit;
}

static void leave(struct detector *detector, const struct visit *visit)
{
	detector->match.flow = visit->flow;
	detector->real_flow = NULL;
	detector->reading_mode = READING_REAL;
	detector->headers_judged = visit->headers_judged;
	detector->payload_judged = visit->payload_judged;
	detector->reversed_service = visit->reversed_service;
	detector->streams.keeps_all = visit->reversed_service;
	detector_face(detector, visit->direction);
}

static enum direction seen_by(const struct detector *detector, enum direction direction)
{
	return direction ^ is_reversed(detector->match.flow, detector->real_flow);
}

static void give(struct detector *detector, struct flow *reading, enum reading_mode mode,
		 enum direction direction, struct span bytes)
{
	if (!reading || !bytes.len)
		return;
	struct visit visit = enter(detector, reading, mode);
	direction = seen_by(detector, direction);
	stream_append(&detector->streams, &reading->stream, direction, bytes);
	detector->sink.data(&detector->sink, direction, bytes, NULL);
	service_settle_direction(detector);
	leave(detector, &visit);
}

static void reading_init(struct flow *reading, const struct flow *flow, bool reversed)
{
	*reading = (struct flow){ .ip_version = flow->ip_version,
				  .ip_proto = flow->ip_proto,
				  .first_us = flow->first_us,
				  .is_mirrored = flow->is_mirrored,
				  /* A protocol would have settled the direction. */
				  .flags = reversed ? FLOW_PROBED : 0,
				  .addresses_judged = ON_BOTH };
	for (unsigned direction = 0; direction < 2; direction++) {
		reading->address[direction] = flow->address[direction ^ reversed];
		reading->port[direction] = flow->port[direction ^ reversed];
	}
}

static void reading_fini(struct detector *detector, struct flow *reading, enum reading_mode mode)
{
	struct visit visit = enter(detector, reading, mode);
	detector_face(detector, TO_SERVER);
	detector_finish_flow(detector);
	detector_free_flow_state(detector);
	stream_discard(&detector->streams, &reading->stream);
	leave(detector, &visit);
}

static enum reading_mode mode_of(unsigned number)
{
	return number & REVERSED ? READING_GUESSED : READING_EQUAL;
}

static void reading_drop(struct detector *detector, struct readings *readings, unsigned number,
			 enum reading_mode mode)
{
	if (readings->flows[number])
		reading_fini(detector, readings->flows[number], mode);
	arena_free(detector->arena, readings->flows[number]);
	readings->flows[number] = NULL;
}

static struct flow *reading_open(struct detector *detector, struct readings *readings, unsigned number)
{
	struct flow *reading = readings->flows[number] = arena_alloc(detector->arena, sizeof *reading);
	if (reading)
		reading_init(reading, detector->match.flow, number & REVERSED);
	else
		limit_meet(detector, LIMIT_memory, COVERS_PAYLOAD);
	return reading;
}

static void replay(struct detector *detector, struct flow *reading, enum direction direction, uint64_t from,
		   uint64_t to)
{
	enum { PIECE = 2048 };
	const struct window *window = &detector->match.flow->stream.side[direction].window;
	uint8_t piece[PIECE];
	/* The start is read anew each time, since the reading's own copies may take the window's room. */
	while ((from = max_u64(from, window->start)) < to) {
		size_t len = min_u64(to - from, sizeof piece);
		memmove(piece, window_read(window, from, from + len, piece), len);
		give(detector, reading, READING_PAST, direction, (struct span){ piece, len });
		from += len;
	}
}

/* A parser cannot be copied. So a new reading goes over what the windows hold before the `fresh` bytes. */
static void catch_up(struct detector *detector, struct flow *reading, enum direction direction, size_t fresh)
{
	const struct flow *flow = detector->match.flow;
	const uint64_t end = flow->stream.side[direction].window.end;
	const uint64_t turn = end - min_u64(end, max_u64(flow->turn_len[direction], fresh));
	replay(detector, reading, direction, 0, turn);
	replay(detector, reading, !direction, 0, flow->stream.side[!direction].window.end);
	replay(detector, reading, direction, turn, end - fresh);
}

static void open_out_of_band(struct detector *detector, struct readings *readings, enum direction direction,
			     size_t fresh)
{
	const struct flow *flow = detector->match.flow;
	for (unsigned number = OUT_OF_BAND; number < READINGS; number++) {
		bool is_wanted = !(number & REVERSED) || readings->flows[REVERSED];
		if (is_wanted && !readings->flows[number] && reading_open(detector, readings, number))
			catch_up(detector, readings->flows[number], direction, fresh);
	}
	bool is_whole =
		!flow->stream.side[TO_SERVER].window.start && !flow->stream.side[TO_CLIENT].window.start;
	if (flow->service && !is_whole && !protocols[flow->service]->has_urgent_data)
		limit_meet(detector, LIMIT_urgent, COVERS_FIELDS);
}

/*
 * An urgent byte that is not yet read when the next one comes stays in the stream after all, so several in
 * one turn have more readings than two. Only the signals that Telnet and database clients repeat are let off.
 */
static void note_arrival(struct detector *detector, struct urgent *urgent, enum direction direction,
			 uint8_t byte, size_t behind)
{
	const struct flow *flow = detector->match.flow;
	const uint32_t apart = urgent->awaited_seq - urgent->last_seq;
	bool is_signal = urgent->byte == TELNET_IAC || urgent->byte == TELNET_DATA_MARK ||
			 urgent->byte == ORACLE_BREAK;
	if (urgent->has_come && !is_signal && apart <= flow->turn_len[direction] - behind &&
	    apart < detector->settings->stream_window)
		limit_meet(detector, LIMIT_urgent, COVERS_PAYLOAD);
	*urgent = (struct urgent){ .has_come = true, .byte = byte, .last_seq = urgent->awaited_seq };
}

/* The place of the awaited urgent byte among those just delivered, or their length. */
static size_t take_urgent(struct detector *detector, struct readings *readings, enum direction direction,
			  struct span bytes)
{
	struct urgent *urgent = &readings->urgent[direction];
	const uint32_t behind = detector->match.flow->stream.side[direction].next_seq - urgent->awaited_seq;
	if (!urgent->is_awaited || (int32_t)behind <= 0)
		return bytes.len;
	urgent->is_awaited = false;
	if (behind > bytes.len) /* it lay in a gap */
		return bytes.len;
	if (!readings->flows[OUT_OF_BAND])
		open_out_of_band(detector, readings, direction, bytes.len);
	note_arrival(detector, urgent, direction, bytes.data[bytes.len - behind], behind);
	return bytes.len - behind;
}

static void weigh_direction(struct detector *detector, struct readings *readings)
{
	if (detector->match.flow->service || detector->reversed_service) {
		readings->doubts_direction = false;
		reading_drop(detector, readings, REVERSED, READING_PAST);
		reading_drop(detector, readings, REVERSED | OUT_OF_BAND, READING_PAST);
	} else if (!readings->flows[REVERSED]) {
		reading_open(detector, readings, REVERSED);
	}
}

void readings_take(struct detector *detector, enum direction direction, struct span bytes)
{
	struct flow *flow = detector->match.flow;
	/* Until its first bytes, a flow of doubtful direction has only the flag. */
	bool is_first = !flow->detect || !flow->detect->readings;
	struct readings *readings = readings_of(detector);
	if (!readings)
		return;
	readings->doubts_direction |= is_first;
	if (readings->doubts_direction)
		weigh_direction(detector, readings);
	size_t at = take_urgent(detector, readings, direction, bytes);
	give(detector, readings->flows[REVERSED], READING_GUESSED, direction, bytes);
	for (unsigned number = OUT_OF_BAND; number < READINGS; number++) {
		give(detector, readings->flows[number], mode_of(number), direction,
		     (struct span){ bytes.data, at });
		if (at < bytes.len)
			give(detector, readings->flows[number], mode_of(number), direction,
			     (struct span){ bytes.data + at + 1, bytes.len - at - 1 });
	}
}

void readings_doubt_direction(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	flow->has_readings |= detector->is_inline && flow_coverage(detector, flow) > COVERS_NOTHING &&
			      flow_port_evidence(flow->port[TO_SERVER], flow->port[TO_CLIENT]) < PORTS_SETTLE;
}

bool readings_note_urgent(struct detector *detector, enum direction direction)
{
	const struct packet *packet = detector->match.packet;
	struct flow *flow = detector->match.flow;
	const uint8_t *header = packet->data + packet->l4;
	const uint16_t pointer = load_be16(header + URGENT_POINTER_AT);
	if (!detector->streams.is_inline || !pointer || packet->tcp_flags & (TCP_SYN | TCP_RST) ||
	    flow->flags & (FLOW_OPAQUE | FLOW_PASSED))
		return true;
	const bool was_flagged = flow->has_readings && !(flow->detect && flow->detect->readings);
	struct readings *readings = readings_of(detector);
	if (!readings)
		return true;
	readings->doubts_direction |= was_flagged;

	/* It points past the urgent byte (RFC 6093 section 3.1). */
	const uint32_t seq = load_be32(header + SEQ_AT) + pointer - 1;
	struct urgent *urgent = &readings->urgent[direction];
	enum stream_place place = stream_place_of(&flow->stream, direction, seq);
	if (place != STREAM_TO_COME) /* making a forwarded byte urgent is a second version of it */
		return place == STREAM_ACKNOWLEDGED || (urgent->has_come && seq == urgent->last_seq) ||
		       !segment_is_guarded(detector);
	/* The receiver keeps only the later of two pointers, if it gets that one. */
	if (urgent->is_awaited && seq != urgent->awaited_seq && !urgent->is_estimate)
		limit_meet(detector, LIMIT_urgent, COVERS_PAYLOAD);
	urgent->is_awaited = true;
	urgent->is_estimate = pointer == POINTER_OUT_OF_RANGE;
	urgent->awaited_seq = seq;
	return true;
}

static struct flow *reading_at(const struct detector *detector, unsigned number)
{
	const struct detect_flow *state = detector->match.flow->detect;
	return state && state->readings ? state->readings->flows[number] : NULL;
}

void readings_gap(struct detector *detector, enum direction direction, uint64_t len)
{
	for (unsigned number = 1; number < READINGS; number++) {
		struct flow *reading = reading_at(detector, number);
		if (!reading)
			continue;
		struct visit visit = enter(detector, reading, mode_of(number));
		window_clear(detector->store, &reading->stream.side[seen_by(detector, direction)].window,
			     len);
		detector->sink.gap(&detector->sink, seen_by(detector, direction), len);
		leave(detector, &visit);
	}
}

void readings_close(struct detector *detector, enum direction direction)
{
	for (unsigned number = 1; number < READINGS; number++) {
		if (!reading_at(detector, number))
			continue;
		struct visit visit = enter(detector, reading_at(detector, number), mode_of(number));
		detector->sink.close(&detector->sink, seen_by(detector, direction));
		leave(detector, &visit);
	}
}

void readings_reverse(struct detector *detector)
{
	const struct detect_flow *state = detector->match.flow->detect;
	struct readings *readings = state ? state->readings : NULL;
	if (!readings)
		return;
	struct urgent first = readings->urgent[0];
	readings->urgent[0] = readings->urgent[1];
	readings->urgent[1] = first;
}

void readings_end(struct detector *detector)
{
	struct detect_flow *state = detector->match.flow->detect;
	detector->match.flow->has_readings = false;
	if (!state || !state->readings)
		return;
	for (unsigned number = 1; number < READINGS; number++)
		reading_drop(detector, state->readings, number, mode_of(number));
	arena_free(detector->arena, state->readings);
	state->readings = NULL;
}

void readings_inspect_alone(struct detector *detector, enum direction direction)
{
	struct flow reading;
	reading_init(&reading, detector->match.flow, false);
	give(detector, &reading, READING_GUESSED, direction, packet_payload(detector->match.packet));
	reading_fini(detector, &reading, READING_PAST);
}
