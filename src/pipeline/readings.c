#include "pipeline/readings.h"

#include "pipeline/begin.h"
#include "pipeline/finish.h"
#include "pipeline/service.h"
#include "verdict/limit.h"

/* A reading's number has these bits. Number 0 is the flow itself. */
enum { REVERSED = 1, OUT_OF_BAND = 2, READINGS = 4 };
enum { SEQ_AT = 4, URGENT_POINTER_AT = 18, POINTER_OUT_OF_RANGE = UINT16_MAX };
enum { TELNET_IAC = 0xff, TELNET_DATA_MARK = 0xf2, ORACLE_BREAK = '!' };

enum reading_mode {
	READING_EQUAL,	 /* as likely as the real one, so every rule is tried */
	READING_GUESSED, /* only the rules that bear on a verdict are tried */
	READING_PAST,	 /* over bytes that were inspected before, so a match does nothing */
};

struct urgent {
	bool is_awaited, is_estimate, has_come;
	uint8_t byte;
	uint32_t awaited_seq, last_seq;
};

struct readings {
	struct flow *flows[READINGS];
	struct urgent urgent[2]; /* see urgent_of() */
	bool doubts_direction;
};

/* What inspecting a reading changes in the engine. */
struct visit {
	struct flow *flow;
	enum direction direction;
	bool has_seen_headers, has_seen_payload;
	uint8_t reversed_service;
};

static struct readings *readings_of(struct engine *engine)
{
	struct flow_storage *storage = limit_storage(&engine->verdict);
	if (storage && !storage->readings &&
	    !(storage->readings = arena_zalloc(engine->arena, sizeof *storage->readings)))
		limit_meet(&engine->verdict, LIMIT_memory, COVERS_PAYLOAD);
	engine->match.flow->has_readings = storage && storage->readings;
	return storage ? storage->readings : NULL;
}

static bool is_reversed(const struct flow *reading, const struct flow *flow)
{
	return reading->port[TO_SERVER] != flow->port[TO_SERVER] ||
	       reading->address[TO_SERVER] != flow->address[TO_SERVER];
}

/* By endpoint and not by direction, since the flow may yet be turned round. */
static struct urgent *urgent_of(struct readings *readings, const struct flow *flow, enum direction sender)
{
	const bool is_same_host = flow->address[sender] == flow->address[!sender];
	return &readings->urgent[is_same_host ? flow->port[sender] > flow->port[!sender]
					      : flow->address[sender] > flow->address[!sender]];
}

static bool bears_on_verdict(const struct prefilter *prefilter, const struct rule *rule)
{
	return rule->flags & RULE_ENFORCES ||
	       rule_is_decisive(&CONTAINER_OF(prefilter, struct engine, prefilter)->detect, rule);
}

static struct visit enter(struct engine *engine, struct flow *reading, enum reading_mode mode)
{
	struct flow *flow = engine->match.flow;
	struct visit visit = { flow, engine->match.direction, engine->prefilter.has_seen_headers,
			       engine->has_seen_payload, engine->reversed_service };
	bool reversed = is_reversed(reading, flow);
	for (unsigned direction = 0; direction < 2; direction++) {
		reading->packets[direction] = flow->packets[direction ^ reversed];
		stream_follow(&reading->stream.side[direction], &flow->stream.side[direction ^ reversed]);
	}
	engine->match.flow = reading;
	engine->match.real_flow = flow;
	engine->reversed_service = 0;
	engine->detect.pass = mode == READING_PAST ? PASS_REPLAY : PASS_REPEAT;
	engine->prefilter.admits = mode == READING_GUESSED ? bears_on_verdict : NULL;
	/* Whom a rule with no contents names as the client is too much to guess against the ports. */
	engine->prefilter.has_seen_headers =
		!reversed || flow_port_evidence(flow->port[TO_SERVER], flow->port[TO_CLIENT]);
	if (reading->rules_generation != engine->ruleset->generation) {
		reading->rules_generation = engine->ruleset->generation;
		regroup_flow(engine);
	}
	return visit;
}

static void leave(struct engine *engine, const struct visit *visit)
{
	engine->match.flow = visit->flow;
	engine->match.real_flow = NULL;
	engine->detect.pass = PASS_FIRST;
	engine->prefilter.admits = NULL;
	engine->prefilter.has_seen_headers = visit->has_seen_headers;
	engine->has_seen_payload = visit->has_seen_payload;
	engine->reversed_service = visit->reversed_service;
	engine->streams.keeps_all = visit->reversed_service;
	match_set_direction(&engine->match, visit->direction);
}

static enum direction seen_by(const struct engine *engine, enum direction direction)
{
	return direction ^ is_reversed(engine->match.flow, engine->match.real_flow);
}

static void give(struct engine *engine, struct flow *reading, enum reading_mode mode,
		 enum direction direction, struct span bytes)
{
	if (!reading || !bytes.len)
		return;
	struct visit visit = enter(engine, reading, mode);
	direction = seen_by(engine, direction);
	stream_append(&engine->streams, &reading->stream, direction, bytes);
	engine->stream_sink.data(&engine->stream_sink, direction, bytes, NULL);
	service_settle_direction(engine);
	leave(engine, &visit);
}

static void reading_init(struct flow *reading, const struct flow *flow, bool reversed)
{
	*reading = (struct flow){ .ip_version = flow->ip_version,
				  .ip_proto = flow->ip_proto,
				  .first_us = flow->first_us,
				  .is_mirrored = flow->is_mirrored,
				  /* A protocol would have settled the direction. */
				  .flags = reversed ? FLOW_PROBED : 0,
				  .addresses_checked = ON_BOTH };
	for (unsigned direction = 0; direction < 2; direction++) {
		reading->address[direction] = flow->address[direction ^ reversed];
		reading->port[direction] = flow->port[direction ^ reversed];
	}
}

static void reading_fini(struct engine *engine, struct flow *reading, enum reading_mode mode)
{
	struct visit visit = enter(engine, reading, mode);
	match_set_direction(&engine->match, TO_SERVER);
	finish_rules(engine);
	finish_storage(engine, false);
	stream_discard(&engine->streams, &reading->stream);
	leave(engine, &visit);
}

static enum reading_mode mode_of(unsigned number)
{
	return number & REVERSED ? READING_GUESSED : READING_EQUAL;
}

static void reading_drop(struct engine *engine, struct readings *readings, unsigned number,
			 enum reading_mode mode)
{
	if (readings->flows[number])
		reading_fini(engine, readings->flows[number], mode);
	arena_free(engine->arena, readings->flows[number]);
	readings->flows[number] = NULL;
}

static struct flow *reading_open(struct engine *engine, struct readings *readings, unsigned number)
{
	struct flow *reading = readings->flows[number] = arena_alloc(engine->arena, sizeof *reading);
	if (reading)
		reading_init(reading, engine->match.flow, number & REVERSED);
	else
		limit_meet(&engine->verdict, LIMIT_memory, COVERS_PAYLOAD);
	return reading;
}

static void replay(struct engine *engine, struct flow *reading, enum direction direction, uint64_t from,
		   uint64_t to)
{
	enum { PIECE = 2048 };
	const struct window *window = &engine->match.flow->stream.side[direction].window;
	uint8_t piece[PIECE];
	/* The start is read anew each time, since the reading's own copies may take the window's room. */
	while ((from = max_u64(from, window->start)) < to) {
		size_t len = min_u64(to - from, sizeof piece);
		memmove(piece, window_read(window, from, from + len, piece), len);
		give(engine, reading, READING_PAST, direction, (struct span){ piece, len });
		from += len;
	}
}

/* A parser cannot be copied. So a new reading goes over what the windows hold before the `fresh` bytes. */
static void catch_up(struct engine *engine, struct flow *reading, enum direction direction, size_t fresh)
{
	const struct flow *flow = engine->match.flow;
	const uint64_t end = flow->stream.side[direction].window.end;
	const uint64_t turn = end - min_u64(end, max_u64(flow->turn_len[direction], fresh));
	replay(engine, reading, direction, 0, turn);
	replay(engine, reading, !direction, 0, flow->stream.side[!direction].window.end);
	replay(engine, reading, direction, turn, end - fresh);
}

static void open_out_of_band(struct engine *engine, struct readings *readings, enum direction direction,
			     size_t fresh)
{
	const struct flow *flow = engine->match.flow;
	for (unsigned number = OUT_OF_BAND; number < READINGS; number++) {
		bool is_wanted = !(number & REVERSED) || readings->flows[REVERSED];
		if (is_wanted && !readings->flows[number] && reading_open(engine, readings, number))
			catch_up(engine, readings->flows[number], direction, fresh);
	}
	bool is_whole =
		!flow->stream.side[TO_SERVER].window.start && !flow->stream.side[TO_CLIENT].window.start;
	if (flow->service && !is_whole && !protocols[flow->service]->has_urgent_data)
		limit_meet(&engine->verdict, LIMIT_urgent, COVERS_FIELDS);
}

/*
 * An urgent byte that is not yet read when the next one comes stays in the stream after all, so several in
 * one turn have more readings than two. Only the signals that Telnet and database clients repeat are let off.
 */
static void note_arrival(struct engine *engine, struct urgent *urgent, enum direction direction, uint8_t byte,
			 size_t behind)
{
	const struct flow *flow = engine->match.flow;
	const uint32_t apart = urgent->awaited_seq - urgent->last_seq;
	bool is_signal = urgent->byte == TELNET_IAC || urgent->byte == TELNET_DATA_MARK ||
			 urgent->byte == ORACLE_BREAK;
	if (urgent->has_come && !is_signal && apart <= flow->turn_len[direction] - behind &&
	    apart < engine->settings->stream_window)
		limit_meet(&engine->verdict, LIMIT_urgent, COVERS_PAYLOAD);
	*urgent = (struct urgent){ .has_come = true, .byte = byte, .last_seq = urgent->awaited_seq };
}

/* The place of the awaited urgent byte among those just delivered, or their length. */
static size_t take_urgent(struct engine *engine, struct readings *readings, enum direction direction,
			  struct span bytes)
{
	struct urgent *urgent = urgent_of(readings, engine->match.flow, direction);
	const uint32_t behind = engine->match.flow->stream.side[direction].next_seq - urgent->awaited_seq;
	if (!urgent->is_awaited || (int32_t)behind <= 0)
		return bytes.len;
	urgent->is_awaited = false;
	if (behind > bytes.len) /* it lay in a gap */
		return bytes.len;
	if (!readings->flows[OUT_OF_BAND])
		open_out_of_band(engine, readings, direction, bytes.len);
	note_arrival(engine, urgent, direction, bytes.data[bytes.len - behind], behind);
	return bytes.len - behind;
}

static void weigh_direction(struct engine *engine, struct readings *readings)
{
	if (engine->match.flow->service || engine->reversed_service) {
		readings->doubts_direction = false;
		reading_drop(engine, readings, REVERSED, READING_PAST);
		reading_drop(engine, readings, REVERSED | OUT_OF_BAND, READING_PAST);
	} else if (!readings->flows[REVERSED]) {
		reading_open(engine, readings, REVERSED);
	}
}

void readings_take(struct engine *engine, enum direction direction, struct span bytes)
{
	struct flow *flow = engine->match.flow;
	/* Until its first bytes, a flow of doubtful direction has only the flag. */
	bool is_first = !flow->storage || !flow->storage->readings;
	struct readings *readings = readings_of(engine);
	if (!readings)
		return;
	readings->doubts_direction |= is_first;
	if (readings->doubts_direction)
		weigh_direction(engine, readings);
	size_t at = take_urgent(engine, readings, direction, bytes);
	give(engine, readings->flows[REVERSED], READING_GUESSED, direction, bytes);
	for (unsigned number = OUT_OF_BAND; number < READINGS; number++) {
		give(engine, readings->flows[number], mode_of(number), direction,
		     (struct span){ bytes.data, at });
		if (at < bytes.len)
			give(engine, readings->flows[number], mode_of(number), direction,
			     (struct span){ bytes.data + at + 1, bytes.len - at - 1 });
	}
}

void readings_doubt_direction(struct engine *engine)
{
	struct flow *flow = engine->match.flow;
	flow->has_readings |= engine->is_inline && flow_coverage(&engine->verdict, flow) > COVERS_NOTHING &&
			      flow_port_evidence(flow->port[TO_SERVER], flow->port[TO_CLIENT]) < PORTS_SETTLE;
}

bool readings_note_urgent(struct engine *engine, enum direction direction)
{
	const struct packet *packet = engine->match.packet;
	struct flow *flow = engine->match.flow;
	const uint8_t *header = packet->data + packet->l4;
	const uint16_t pointer = load_be16(header + URGENT_POINTER_AT);
	if (!engine->streams.is_inline || !pointer || packet->tcp_flags & (TCP_SYN | TCP_RST) ||
	    flow->flags & (FLOW_ENCRYPTED | FLOW_PASSED))
		return true;
	const bool was_flagged = flow->has_readings && !(flow->storage && flow->storage->readings);
	struct readings *readings = readings_of(engine);
	if (!readings)
		return true;
	readings->doubts_direction |= was_flagged;

	/* It points past the urgent byte (RFC 6093 section 3.1). */
	const uint32_t seq = load_be32(header + SEQ_AT) + pointer - 1;
	struct urgent *urgent = urgent_of(readings, engine->match.flow, direction);
	enum stream_place place = stream_place_of(&flow->stream, direction, seq);
	if (place != STREAM_TO_COME) /* making a forwarded byte urgent is a second version of it */
		return place == STREAM_ACKNOWLEDGED || (urgent->has_come && seq == urgent->last_seq) ||
		       !limit_drops_ambiguous(&engine->verdict);
	/* The receiver keeps only the later of two pointers, if it gets that one. */
	if (urgent->is_awaited && seq != urgent->awaited_seq && !urgent->is_estimate)
		limit_meet(&engine->verdict, LIMIT_urgent, COVERS_PAYLOAD);
	urgent->is_awaited = true;
	urgent->is_estimate = pointer == POINTER_OUT_OF_RANGE;
	urgent->awaited_seq = seq;
	return true;
}

static struct flow *reading_at(const struct engine *engine, unsigned number)
{
	const struct flow_storage *storage = engine->match.flow->storage;
	return storage && storage->readings ? storage->readings->flows[number] : NULL;
}

void readings_gap(struct engine *engine, enum direction direction, uint64_t len)
{
	for (unsigned number = 1; number < READINGS; number++) {
		struct flow *reading = reading_at(engine, number);
		if (!reading)
			continue;
		struct visit visit = enter(engine, reading, mode_of(number));
		window_clear(engine->streams.store, &reading->stream.side[seen_by(engine, direction)].window,
			     len);
		engine->stream_sink.gap(&engine->stream_sink, seen_by(engine, direction), len);
		leave(engine, &visit);
	}
}

void readings_close(struct engine *engine, enum direction direction)
{
	for (unsigned number = 1; number < READINGS; number++) {
		if (!reading_at(engine, number))
			continue;
		struct visit visit = enter(engine, reading_at(engine, number), mode_of(number));
		engine->stream_sink.close(&engine->stream_sink, seen_by(engine, direction));
		leave(engine, &visit);
	}
}

void readings_end(struct engine *engine)
{
	struct flow_storage *storage = engine->match.flow->storage;
	engine->match.flow->has_readings = false;
	if (!storage || !storage->readings)
		return;
	for (unsigned number = 1; number < READINGS; number++)
		reading_drop(engine, storage->readings, number, mode_of(number));
	arena_free(engine->arena, storage->readings);
	storage->readings = NULL;
}

void readings_inspect_alone(struct engine *engine, enum direction direction)
{
	struct flow reading;
	reading_init(&reading, engine->match.flow, false);
	give(engine, &reading, READING_GUESSED, direction, packet_payload(engine->match.packet));
	reading_fini(engine, &reading, READING_PAST);
}
