/* Takes a flow's bytes to the raw rules and to its protocol's parser, first finding out which protocol that
 * is. */
#include "detect/arrears.h"
#include "detect/readings.h"
#include "verdict/limit.h"

static ALWAYS_INLINE struct parse *parse_for(struct detector *detector, enum direction direction)
{
	const struct flow *flow = detector->match.flow;
	struct parse *parse = &detector->parse;
	parse->state = flow->service ? flow->parser : NULL;
	memcpy(parse->address, flow->address, sizeof parse->address);
	parse->is_mirrored = flow->is_mirrored;
	memcpy(parse->port, flow->port, sizeof parse->port);
	parse->time_us = detector->match.time_us;
	parse->ip_proto = flow->ip_proto;
	parse->service = flow->service;
	parse->direction = (uint8_t)direction;
	parse->midstream = flow->ip_proto == IPPROTO_TCP && stream_midstream(&flow->stream, direction);
	parse->opaque = flow->flags & FLOW_OPAQUE;
	parse->limit = LIMIT_none;
	parse->hand_over = false;
	parse->next_protocol = parse->legacy = NULL;
	parse->lull = (struct lull){ 0 };
	profile_enter(detector->profile, STAGE_protocol);
	return parse;
}

static bool has_parser(const struct flow *flow)
{
	return flow->service && !(flow->flags & FLOW_WOUND_UP);
}

static NEVER_INLINE void set_opaque(struct detector *detector, bool opaque)
{
	struct flow *flow = detector->match.flow;
	flow->flags ^= FLOW_OPAQUE;
	for (unsigned direction = 0; direction < 2 && flow->ip_proto == IPPROTO_TCP; direction++) {
		detector_face(detector, direction);
		raw_turn_end(detector);
		stream_set_opaque(&detector->streams, &flow->stream, direction, opaque);
	}
}

static ALWAYS_INLINE void parse_done(struct detector *detector, enum direction direction)
{
	if (UNLIKELY(detector->parse.limit))
		limit_note(detector, detector->parse.limit, COVERS_FIELDS);
	if (UNLIKELY(detector->parse.opaque != !!(detector->match.flow->flags & FLOW_OPAQUE)))
		set_opaque(detector, detector->parse.opaque);
	detector_keep_facing(detector, direction);
	profile_enter(detector->profile, STAGE_filter);
}

static NEVER_INLINE void service_start(struct detector *detector, unsigned service)
{
	struct flow *flow = detector->match.flow;
	size_t size = protocols[service]->state_size;
	flow->flags |= FLOW_PROBED;
	flow->parser = size ? arena_zalloc(detector->arena, size) : NULL;
	if (size && !flow->parser)
		limit_meet(detector, LIMIT_memory, COVERS_PAYLOAD);
	else
		flow->service = (uint8_t)service;
	detector_group_flow(detector);
}

void service_finish(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	enum direction direction = detector->match.direction;
	if (!flow->service)
		return;
	if (protocols[flow->service]->finish) {
		protocols[flow->service]->finish(parse_for(detector, direction));
		parse_done(detector, direction);
	}
	arena_free(detector->arena, flow->parser);
	flow->parser = NULL;
}

static struct message *open_message(struct detector *detector)
{
	const struct flow *flow = detector->match.flow;
	enum direction direction = detector->match.direction;
	if (!has_parser(flow) || !protocols[flow->service]->open_message)
		return NULL;
	return protocols[flow->service]->open_message(parse_for(detector, direction)->state, direction);
}

/* Alerts on raw bytes, or on a head that came in pieces, show the message that the parser is in. */
static NEVER_INLINE void describe_alerts(struct detector *detector)
{
	struct message *message = open_message(detector);
	if (message)
		descriptions_update(detector->descriptions, &detector->parse, message, false);
	profile_enter(detector->profile, STAGE_filter);
}

uint64_t service_record_progress(struct detector *detector)
{
	const struct flow *flow = detector->match.flow;
	if (!has_parser(flow) || !protocols[flow->service]->record_progress)
		return UINT64_MAX;
	return protocols[flow->service]->record_progress(flow->parser, detector->match.direction);
}

static void service_succeed(struct detector *detector, unsigned service, void *legacy)
{
	enum direction direction = detector->match.direction;
	service_start(detector, service);
	if (legacy) {
		protocols[service]->inherit(parse_for(detector, direction), legacy);
		parse_done(detector, direction);
	}
}

static NEVER_INLINE void hand_over(struct detector *detector, const char *next_protocol, void *legacy)
{
	struct flow *flow = detector->match.flow;
	service_finish(detector);
	flow->service = flow->probed = flow->service_judged = 0;
	flow->had_first_message = false;
	flow->flags &= ~FLOW_PROBED;
	detector_group_flow(detector);
	for (unsigned service = 1; next_protocol && service < protocol_count; service++)
		if (!strcmp(protocols[service]->name, next_protocol) &&
		    protocols[service]->transports & ON_TCP && !flow->service)
			service_succeed(detector, service, legacy);
}

/* Returns what is left when the parser hands over without naming the next. */
static ALWAYS_INLINE struct span parse_bytes(struct detector *detector, struct span bytes)
{
	const struct flow *flow = detector->match.flow;
	enum direction direction = detector->match.direction;
	while (bytes.len && flow->service) {
		size_t used = protocols[flow->service]->parse(parse_for(detector, direction), bytes);
		parse_done(detector, direction);
		if (LIKELY(!detector->parse.hand_over))
			return (struct span){ 0 };
		span_take(&bytes, min_u64(used, bytes.len));
		hand_over(detector, detector->parse.next_protocol, detector->parse.legacy);
	}
	return bytes;
}

/* The protocol that the bytes begin, if any. One that wants the flow turned round waits in
 * `reversed_service`. */
static NEVER_INLINE unsigned probe(struct detector *detector, struct span bytes, bool may_grow)
{
	struct flow *flow = detector->match.flow;
	uint8_t service = 0;
	bytes.len = min_u64(bytes.len, MAX_PROBE_BYTES);
	enum probe answer = protocol_probe(parse_for(detector, detector->match.direction), bytes, &service);
	profile_enter(detector->profile, STAGE_filter);
	if (answer == PROBE_NO || (answer == PROBE_MORE && (!may_grow || bytes.len == MAX_PROBE_BYTES)))
		flow->probed |= 1U << detector->match.direction;
	if (flow->probed == ON_BOTH)
		flow->flags |= FLOW_PROBED;
	if (answer == PROBE_REVERSED) {
		detector->reversed_service = service;
		detector->streams.keeps_all = true;
	}
	return answer == PROBE_YES ? service : 0;
}

static NEVER_INLINE unsigned turn_round(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	unsigned service = detector->reversed_service;
	uint32_t unparsed = flow->unparsed[TO_SERVER];
	flow->unparsed[TO_SERVER] = flow->unparsed[TO_CLIENT];
	flow->unparsed[TO_CLIENT] = unparsed;
	for (unsigned direction = 0; direction < 2 && flow->detect; direction++)
		watches_keep(detector, &flow->detect->watches[direction], 0);
	flow_reverse(flow);
	if (flow->has_readings)
		readings_reverse(detector);
	detector_group_flow(detector);
	detector_face(detector, !detector->match.direction);
	detector->reversed_service = 0;
	detector->streams.keeps_all = false;
	return service;
}

static ALWAYS_INLINE void deliver(struct detector *detector, struct span bytes, void *frame)
{
	detector->delivered = bytes;
	detector->delivered_frame = frame;
	detector->delivered_matcher = NULL;
}

static NEVER_INLINE void probe_datagram(struct detector *detector)
{
	unsigned service = probe(detector, proxy_header_strip(packet_payload(detector->match.packet)), false);
	if (detector->reversed_service)
		service = turn_round(detector);
	if (service)
		service_start(detector, service);
}

/* Raw rules run before the parser, and a verdict cannot wait for the next packet to see what that has set. */
static NEVER_INLINE void judge_again(struct detector *detector, struct span bytes)
{
	const struct flow *flow = detector->match.flow;
	if (!detector->is_inline || detector->reading_mode || !detector->match.packet ||
	    flow->flags & FLOW_OPAQUE)
		return;
	detector->reading_mode = READING_AGAIN;
	detector->headers_judged = false;
	if (flow->ip_proto == IPPROTO_TCP)
		raw_stream(detector, bytes);
	else
		raw_packet(detector, false);
	detector->reading_mode = READING_REAL;
}

ALWAYS_INLINE void service_datagram(struct detector *detector)
{
	if (flow_is_unprobed(detector->match.flow, detector->match.direction))
		probe_datagram(detector);
	raw_datagram(detector);
	if (detector->match.flow->service) {
		const struct span payload = packet_payload(detector->match.packet);
		deliver(detector, payload, NULL);
		parse_bytes(detector, proxy_header_strip(payload));
		if (UNLIKELY(detector->written & detector->ruleset->verdicts_read))
			judge_again(detector, payload);
	}
}

/* The last `len` bytes of the current direction, as far as the window still has them. */
static struct span recent_bytes(struct detector *detector, uint64_t len)
{
	const struct window *window = &detector->match.flow->stream.side[detector->match.direction].window;
	if (len <= detector->delivered.len)
		return (struct span){ detector->delivered.data + detector->delivered.len - len, len };
	len = min_u64(min_u64(len, window->end - window->start), MAX_DELIVERY);
	/* Always a copy, since the parser's calls may move the window's pieces. */
	memmove(detector->service_scratch,
		window_read(window, window->end - len, window->end, detector->service_scratch), len);
	return (struct span){ detector->service_scratch, len };
}

static void parse_gap(struct detector *detector, uint64_t len)
{
	const struct flow *flow = detector->match.flow;
	enum direction direction = detector->match.direction;
	if (has_parser(flow) && protocols[flow->service]->gap) {
		protocols[flow->service]->gap(parse_for(detector, direction), len);
		parse_done(detector, direction);
	}
}

/* Follows hand-overs to whatever protocol comes next. */
static NEVER_INLINE void parse_handed_over(struct detector *detector, struct span bytes)
{
	struct flow *flow = detector->match.flow;
	while (bytes.len && !(flow->flags & FLOW_PROBED)) {
		flow->unparsed[detector->match.direction] = (uint32_t)bytes.len;
		unsigned service = probe(detector, bytes, true);
		if (!service)
			return;
		service_start(detector, service);
		bytes = parse_bytes(detector, bytes);
	}
}

/* Parses bytes that raw rules have seen. */
static ALWAYS_INLINE void parse_stream(struct detector *detector, struct span bytes)
{
	if (!detector->match.flow->service)
		return;
	bytes = parse_bytes(detector, bytes);
	if (UNLIKELY(bytes.len))
		parse_handed_over(detector, bytes);
}

void service_parse(struct detector *detector, struct span bytes)
{
	parse_stream(detector, bytes);
	deliver(detector, (struct span){ 0 }, NULL);
}

struct span service_recall(struct detector *detector, size_t len)
{
	const struct span bytes = len ? recent_bytes(detector, len) : (struct span){ 0 };
	if (bytes.len < len)
		parse_gap(detector, len - bytes.len);
	if (bytes.len)
		deliver(detector, bytes,
			bytes.data == detector->service_scratch ? NULL : detector->delivered_frame);
	return bytes;
}

static void replay(struct detector *detector, uint32_t len)
{
	const struct span bytes = service_recall(detector, len);
	/* One segment may have unlocked more than can be read at once. */
	if (bytes.len == MAX_DELIVERY && len > MAX_DELIVERY)
		limit_meet(detector, LIMIT_stream_memory, COVERS_PAYLOAD);
	if (!bytes.len)
		return;
	raw_stream(detector, bytes);
	parse_stream(detector, bytes);
}

/* The protocol is known at last: its rules and its parser see what came before, the other side's bytes first.
 */
static NEVER_INLINE void catch_up(struct detector *detector, unsigned service)
{
	struct flow *flow = detector->match.flow;
	enum direction direction = detector->match.direction;
	uint32_t own = flow->unparsed[direction], other = flow->unparsed[!direction];
	service_start(detector, service);
	if (!detector->is_inline && detector->match.packet) {
		raw_service(detector, !direction);
		detector_face(detector, direction);
	}
	if (other) {
		struct span delivered = detector->delivered;
		void *frame = detector->delivered_frame;
		deliver(detector, (struct span){ 0 }, NULL);
		detector_face(detector, !direction);
		replay(detector, other);
		detector_face(detector, direction);
		deliver(detector, delivered, frame);
	}
	replay(detector, own);
}

static uint32_t saturated(uint64_t value)
{
	return (uint32_t)min_u64(value, UINT32_MAX);
}

static ALWAYS_INLINE void take_turn(struct detector *detector, enum direction direction, uint64_t len)
{
	struct flow *flow = detector->match.flow;
	if (flow->last_speaker != 1 + direction) {
		if (flow->detect && flow->detect->watches[!direction]) {
			detector_face(detector, !direction);
			raw_turn_end(detector);
			detector_face(detector, direction);
			/* The window has the new bytes already, but a flowbit set just now came before them.
			 */
			uint64_t end = flow->stream.side[direction].window.end;
			uint64_t *marked_at = &flow->detect->markings[0].at[direction];
			*marked_at = min_u64(*marked_at, end - min_u64(end, len));
		}
		flow->last_speaker = 1 + direction;
		flow->turn_len[direction] = 0;
	}
	flow->turn_len[direction] = saturated(flow->turn_len[direction] + len);
	if (!(flow->flags & FLOW_PROBED))
		flow->unparsed[direction] = saturated(flow->unparsed[direction] + len);
}

/* The parser goes first, since only it can tell whether the ciphertext still is one. */
static ALWAYS_INLINE void inspect_opaque(struct detector *detector, struct span bytes, void *frame)
{
	struct flow *flow = detector->match.flow;
	parse_stream(detector, bytes);
	if (flow->flags & FLOW_OPAQUE) {
		counter_add(detector->counters, COUNTER_detect_opaque_bytes, bytes.len);
		return;
	}
	struct window *window = &flow->stream.side[detector->match.direction].window;
	window_clear(detector->store, window, 0);
	window->start = window->end -= bytes.len;
	window_append(detector->store, window, bytes, frame);
	raw_stream(detector, bytes);
}

/* Rules that pair fields with raw bytes get a look at these, if the parser gives them none. */
static NEVER_INLINE void parse_awaited(struct detector *detector, struct span bytes, bool *awaits_raw)
{
	*awaits_raw = false;
	parse_stream(detector, bytes);
	struct message *message = *awaits_raw ? NULL : open_message(detector);
	if (message)
		message_fields(&detector->parse, message, 0);
	profile_enter(detector->profile, STAGE_filter);
}

/* Only a routine segment may fall into arrears: any other may be followed at once by a gap or a close. */
static ALWAYS_INLINE void parse_clear(struct detector *detector, struct span bytes, bool is_routine)
{
	const struct flow *flow = detector->match.flow;
	bool *awaits_raw = flow->detect ? &flow->detect->awaits_raw[detector->match.direction] : NULL;
	const bool is_awaited = awaits_raw && *awaits_raw;
	if (is_routine && flow->max_arrears) {
		if (arrears_add(detector, bytes.len) && !is_awaited)
			return;
		bytes = arrears_take(detector);
	}
	if (UNLIKELY(is_awaited)) {
		parse_awaited(detector, bytes, awaits_raw);
	} else if (flow->service && bytes.len) {
		parse_stream(detector, bytes);
		if (is_routine)
			arrears_start(detector);
	}
}

/* A transfer that was announced is a file, whatever it begins with. */
static bool is_announced(struct detector *detector, struct span bytes)
{
	uint8_t service;
	bytes.len = 1;
	const bool is_known = flow_is_unprobed(detector->match.flow, TO_SERVER) &&
			      protocol_probe(parse_for(detector, TO_SERVER), bytes, &service) == PROBE_YES;
	profile_enter(detector->profile, STAGE_filter);
	return is_known;
}

/* How many of the client's last bytes are known to lie past any PROXY headers. */
static uint32_t bytes_past_proxy_header(struct detector *detector)
{
	const struct flow *flow = detector->match.flow;
	const uint64_t end = flow->stream.side[TO_SERVER].window.end;
	for (uint64_t at = flow->detect ? flow->detect->proxy_header_end : 0; at < end;) {
		const struct span rest = recent_bytes(detector, end - at);
		size_t len;
		const enum probe answer = rest.len == end - at ? proxy_header_probe(rest, &len) : PROBE_NO;
		if (answer == PROBE_NO || is_announced(detector, rest) || !detector_flow_state(detector))
			return (uint32_t)rest.len;
		if (answer == PROBE_MORE)
			break;
		at = flow->detect->proxy_header_end = at + len;
	}
	return 0;
}

/*
 * Only raw rules see a load balancer's PROXY header. The probes, the parser and the client's first turn begin
 * after it. Returns false, having done nothing with the bytes, if they are the first and no such header.
 */
static NEVER_INLINE bool pass_proxy_header(struct detector *detector, struct span bytes)
{
	struct flow *flow = detector->match.flow;
	const uint32_t len = bytes_past_proxy_header(detector);

	if (flow->detect)
		flow->detect->in_proxy_header = !len;
	if (len == bytes.len && len == flow->stream.side[TO_SERVER].window.end)
		return false;
	if (len < bytes.len)
		raw_stream(detector, bytes);
	if (!(flow->flags & FLOW_PROBED))
		flow->unparsed[TO_SERVER] = len;
	if (!len)
		return true;
	flow->turn_len[TO_SERVER] = (uint32_t)min_u64(flow->turn_len[TO_SERVER], len);
	const unsigned service =
		flow_is_unprobed(flow, TO_SERVER) ? probe(detector, recent_bytes(detector, len), true) : 0;
	if (service)
		catch_up(detector, service);
	else if (!detector->reversed_service)
		replay(detector, len);
	return true;
}

static ALWAYS_INLINE void inspect_clear(struct detector *detector, struct span bytes, bool is_routine)
{
	const struct flow *flow = detector->match.flow;
	enum direction direction = detector->match.direction;
	unsigned service = 0;
	/* Making room for these very bytes may have taken older ones. */
	const struct window *window = &flow->stream.side[direction].window;
	if (UNLIKELY(window->shrunk) &&
	    window->end - window->start < bytes.len + detector->settings->stream_window + window->span)
		limit_meet(detector, LIMIT_stream_memory, COVERS_PAYLOAD);
	if (UNLIKELY(window->end - detector->settings->stream_window <= bytes.len))
		raw_fit_spans(detector);
	if (direction == TO_SERVER &&
	    UNLIKELY(window->end == bytes.len || (flow->detect && flow->detect->in_proxy_header)) &&
	    !detector->reversed_service && pass_proxy_header(detector, bytes))
		return;
	if (flow_is_unprobed(flow, direction) && !detector->reversed_service)
		service = probe(detector, recent_bytes(detector, flow->unparsed[direction]), true);
	if (service) {
		catch_up(detector, service);
	} else if (!detector->reversed_service) {
		raw_stream(detector, bytes);
		parse_clear(detector, bytes, is_routine);
	}
	if (UNLIKELY(detector->written & detector->ruleset->verdicts_read) && flow->service)
		judge_again(detector, bytes);
}

/* A passive peer reads stream bytes only once they are acknowledged, so what they set off comes after the
 * packet. */
static NEVER_INLINE void judge_headers_first(struct detector *detector)
{
	enum direction direction = detector->match.direction;
	detector_face(detector, detector->packet_direction);
	raw_headers(detector);
	detector_face(detector, direction);
}

static ALWAYS_INLINE void inspect_bytes(struct detector *detector, enum direction direction,
					struct span bytes, void *frame, bool is_routine)
{
	if (detector->match.flow->flags & FLOW_PASSED)
		return;
	enum stage stage = profile_enter(detector->profile, STAGE_filter);
	take_turn(detector, direction, bytes.len);
	if (!detector->is_inline && detector->match.packet && !detector->headers_judged)
		judge_headers_first(detector);
	deliver(detector, bytes, frame);
	if (detector->match.flow->flags & FLOW_OPAQUE)
		inspect_opaque(detector, bytes, frame);
	else
		inspect_clear(detector, bytes, is_routine);
	deliver(detector, (struct span){ 0 }, NULL);
	if (UNLIKELY(detector->match.flow->has_readings))
		readings_take(detector, direction, bytes);
	profile_enter(detector->profile, stage);
}

static void on_data(struct stream_sink *sink, enum direction direction, struct span bytes, void *frame)
{
	struct detector *detector = CONTAINER_OF(sink, struct detector, sink);
	detector_face(detector, direction);
	inspect_bytes(detector, direction, bytes, frame, false);
}

static void on_gap(struct stream_sink *sink, enum direction direction, uint64_t len)
{
	struct detector *detector = CONTAINER_OF(sink, struct detector, sink);
	struct flow *flow = detector->match.flow;
	detector_face(detector, direction);
	take_turn(detector, direction, len);
	/* The gap has emptied a window whose bytes were waiting for the flow to be turned round. */
	if (UNLIKELY(detector->reversed_service) && flow->unparsed[direction] > len)
		limit_meet(detector, LIMIT_stream_memory, COVERS_PAYLOAD);
	if (!(flow->flags & FLOW_PROBED))
		flow->unparsed[direction] = 0;
	parse_gap(detector, len);
	if (UNLIKELY(flow->has_readings))
		readings_gap(detector, direction, len);
}

static void on_close(struct stream_sink *sink, enum direction direction)
{
	struct detector *detector = CONTAINER_OF(sink, struct detector, sink);
	const struct flow *flow = detector->match.flow;
	detector_face(detector, direction);
	raw_turn_end(detector);
	if (has_parser(flow) && protocols[flow->service]->close) {
		protocols[flow->service]->close(parse_for(detector, direction));
		parse_done(detector, direction);
	}
	if (UNLIKELY(flow->has_readings))
		readings_close(detector, direction);
}

static void on_unverified(struct stream_sink *sink)
{
	CONTAINER_OF(sink, struct detector, sink)->is_unverified = true;
}

static bool is_guarded(struct stream_sink *sink)
{
	return segment_is_guarded(CONTAINER_OF(sink, struct detector, sink));
}

static void on_stray(struct stream_sink *sink, enum direction direction)
{
	CONTAINER_OF(sink, struct detector, sink)->packet_stray = true;
}

static void on_finish(struct stream_sink *sink)
{
	const struct detector *detector = CONTAINER_OF(sink, struct detector, sink);
	flow_note_finished(detector->flows, detector->match.flow);
}

const struct stream_sink service_sink = {
	.data = on_data,
	.gap = on_gap,
	.close = on_close,
	.stray = on_stray,
	.finish = on_finish,
	.unverified = on_unverified,
	.is_guarded = is_guarded,
};

ALWAYS_INLINE void service_settle_direction(struct detector *detector)
{
	if (UNLIKELY(detector->reversed_service))
		catch_up(detector, turn_round(detector));
}

ALWAYS_INLINE void service_segment(struct detector *detector)
{
	struct packet *packet = detector->match.packet;
	enum direction direction = detector->packet_direction = detector->match.direction;
	profile_enter(detector->profile, STAGE_stream);
	struct flow *flow = detector->match.flow;
	struct stream *stream = &flow->stream;
	detector->parse.inflated = 0;
	if (flow->max_arrears && !arrears_admit(flow, packet, direction))
		arrears_settle(detector);
	if (!stream_take_routine(&detector->streams, stream, packet, direction)) {
		if (flow->max_arrears)
			arrears_settle(detector);
		segment_take(detector, direction);
	} else if (packet->payload_len) {
		inspect_bytes(detector, direction, packet_payload(packet), packet->frame, true);
	}
	profile_enter(detector->profile, STAGE_filter);
	/* The sides cannot be swapped while the stream is delivering. */
	service_settle_direction(detector);
	if (!detector->payload_judged && !(flow->flags & FLOW_PASSED))
		raw_packet(detector, !detector->packet_stray);
	if (UNLIKELY(detector->alert_count))
		describe_alerts(detector);
}

void service_flush(struct detector *detector)
{
	struct stream *stream = &detector->match.flow->stream;
	detector->parse.inflated = 0;
	while (stream_skip_hole(&detector->streams, stream, TO_SERVER) ||
	       stream_skip_hole(&detector->streams, stream, TO_CLIENT))
		service_settle_direction(detector);
}
