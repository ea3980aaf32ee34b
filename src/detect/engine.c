/* A packet's way through inspection, and the end of a flow. */
#include "detect/arrears.h"
#include "detect/readings.h"
#include "explain/hooks.h"
#include "offload/offload.h"
#include "verdict/limit.h"
#include "verdict/pace.h"

/* Flow entries that one tick may look at for expiry. */
enum { EXPIRY_BUDGET = 8 };

struct detect_flow *detector_flow_state(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	if (!flow->detect)
		flow->detect = arena_zalloc(detector->arena, sizeof *flow->detect);
	if (!flow->detect)
		limit_meet(detector, LIMIT_memory, COVERS_PAYLOAD);
	return flow->detect;
}

void detector_group_flow(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	enum transport transport = transport_of(flow->ip_proto);
	ruleset_port_groups(detector->ruleset, transport, flow->port, flow->rule_group);
	for (unsigned direction = 0; direction < 2; direction++)
		flow->rule_parts[direction] = ruleset_parts(detector->ruleset, transport, flow->service,
							    flow->rule_group, direction);
	flow->coverage = COVERS_UNKNOWN;
	if (UNLIKELY(flow->stream.side[TO_SERVER].window.end | flow->stream.side[TO_CLIENT].window.end))
		raw_fit_spans(detector);
}

/* The flow is new, or was last inspected under other rules. */
static NEVER_INLINE void meet_rules(struct detector *detector, struct flow *flow)
{
	flow->rules_generation = detector->ruleset->generation;
	flow->addresses_judged = flow->service_judged = 0;
	if (flow->detect)
		flow->detect->tag_packets = 0;
	arrears_stop(flow);
	detector_group_flow(detector);
}

static ALWAYS_INLINE void begin(struct detector *detector, struct packet *packet, struct flow *flow,
				uint64_t time_us)
{
	detector->match.packet = packet;
	detector->match.flow = flow;
	detector->match.time_us = time_us;
	if (flow)
		detector->ip_proto = flow->ip_proto;
	detector->match.flowvars = flow ? &detector->flowvars : NULL;
	detector->flowvars = flow && flow->detect ? flow->detect->flowvars : NULL;
	bool is_unusual =
		packet && packet->ip_proto == IPPROTO_TCP && (packet->tcp_flags & ~TCP_PSH) != TCP_ACK;
	detector->unusual_parts = is_unusual ? detector->ruleset->unusual_parts : 0;
	detector->reached = 0;
	detector->limit = LIMIT_none;
	detector->packet_number++;
	detector->written = 0;
	detector->headers_judged = detector->payload_judged = detector->packet_stray = false;
	detector->delivered.len = 0;
	if (detector->effort.clock_ns) {
		detector->effort.started_ns = detector->effort.is_refused = 0;
		/* A flow that has been dear is checked at its first step. */
		detector->effort.steps = flow && flow->detect && flow->detect->effort_ns ? EFFORT_LARGE : 0;
	}
	if (flow && UNLIKELY(flow->rules_generation != detector->ruleset->generation))
		meet_rules(detector, flow);
}

void detector_finish_flow(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	if (flow->max_arrears)
		arrears_settle(detector);
	for (unsigned direction = 0; direction < 2 && flow->detect; direction++) {
		detector_face(detector, direction);
		raw_turn_end(detector);
	}
	service_finish(detector);
}

static void empty_flow_state(struct detector *detector, struct detect_flow *state)
{
	for (unsigned direction = 0; direction < 2; direction++) {
		arena_free(detector->arena, state->watches[direction]);
		detector->paced_for_memory -= !!state->paced_until_us[direction];
		state->watches[direction] = NULL;
		state->paced_until_us[direction] = 0;
	}
	state->flowvars = NULL;
}

void detector_free_flow_state(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	if (flow->detect)
		empty_flow_state(detector, flow->detect);
	arena_free(detector->arena, flow->detect);
	flow->detect = NULL;
}

/* Decides whatever still waits, and frees all that hangs off the flow. */
static void wind_up(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	detector_finish_flow(detector);
	if (UNLIKELY(flow->has_readings))
		readings_end(detector);
	if (detector->alert_count)
		alerts_settle(detector);
	if (!detector->match.packet && detector->effort.started_ns)
		effort_settle(detector);
	if (detector->flowvars)
		flowvars_free(detector->arena, detector->flowvars);
	detector->flowvars = NULL;
}

static bool is_one_way(const struct flow *flow)
{
	return flow->last_speaker && !(flow->packets[TO_SERVER] && flow->packets[TO_CLIENT]);
}

static void inspect_remainder(struct detector *detector, struct flow *flow)
{
	begin(detector, NULL, flow, flow->last_us);
	detector_face(detector, TO_SERVER);
	if (flow->ip_proto == IPPROTO_TCP)
		service_flush(detector);
	for (unsigned direction = 0; direction < 2 && flow->ip_proto == IPPROTO_TCP; direction++)
		if (flow->stream.side[direction].window.end)
			raw_service(detector, direction);
	wind_up(detector);
}

void engine_end_flow(void *user, struct flow *flow)
{
	struct detector *detector = user;
	if (flow->flags & FLOW_OFFERED)
		offload_lane_forget(detector->lane, flow);
	if (detector->graph) {
		const struct engine *engine = CONTAINER_OF(detector, struct engine, detector);
		detector->graph->flow_ends(detector->graph, flow, engine_flow_index(engine, flow));
		detector->fields_only = false;
	}
	if (is_one_way(flow))
		COUNT(detector->counters, flow_one_way);
	if (!(flow->flags & FLOW_WOUND_UP))
		inspect_remainder(detector, flow);
	if (detector->events->wants_flows)
		event_log_flow(detector->events, flow, flow->detect ? &flow->detect->logged : NULL,
			       detector->is_inline);
	detector->match.flow = flow;
	detector_free_flow_state(detector);
	stream_discard(&detector->streams, &flow->stream);
}

/* A blocked or passed flow needs nothing but its verdict from here on. */
static void retire(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	wind_up(detector);
	/* What was logged of an idle flow is still needed at its end. */
	if (flow->detect && flow->detect->logged.packets[TO_SERVER] | flow->detect->logged.packets[TO_CLIENT])
		empty_flow_state(detector, flow->detect);
	else
		detector_free_flow_state(detector);
	flow->flags |= FLOW_WOUND_UP;
	if (flow->flags & FLOW_BLOCKED)
		stream_discard(&detector->streams, &flow->stream);
	else
		for (unsigned direction = 0; direction < 2 && flow->ip_proto == IPPROTO_TCP; direction++)
			stream_set_opaque(&detector->streams, &flow->stream, direction, true);
}

static ALWAYS_INLINE void count_funnel(struct detector *detector)
{
	unsigned reached = detector->reached;
	counter_add(detector->counters, COUNTER_funnel_scanned, reached & REACHED_SCANNED);
	if (reached <= REACHED_SCANNED)
		return;
	counter_add(detector->counters, COUNTER_funnel_pattern, !!(reached & REACHED_PATTERN));
	counter_add(detector->counters, COUNTER_funnel_header, !!(reached & REACHED_HEADER));
	counter_add(detector->counters, COUNTER_funnel_options, !!(reached & REACHED_OPTIONS));
}

static ALWAYS_INLINE void hand_back_flowvars(struct detector *detector, struct flow *flow)
{
	struct detect_flow *state =
		flow->detect || !detector->flowvars ? flow->detect : detector_flow_state(detector);
	if (state) {
		state->flowvars = detector->flowvars;
		flow->flags |= state->unacknowledged[!detector->packet_direction];
	} else if (detector->flowvars) {
		flowvars_free(detector->arena, detector->flowvars);
	}
}

static NEVER_INLINE void conclude_eventful(struct detector *detector)
{
	struct packet *packet = detector->match.packet;
	struct flow *flow = detector->match.flow;
	if (UNLIKELY(detector->limit))
		limit_settle(detector);
	if (UNLIKELY(detector->explanation))
		explain_packet(detector);
	if (UNLIKELY(packet->drop))
		event_log_drop(detector->events, packet, flow, detector->blocker);
	if (UNLIKELY(detector->lane) && flow && flow->flags & FLOW_OPAQUE &&
	    offload_lane_passes_encrypted(detector->lane, flow))
		flow->flags |= FLOW_PASSED;
	if (flow && UNLIKELY(flow->flags & (FLOW_BLOCKED | FLOW_PASSED))) {
		detector->flowvars = flow->detect ? flow->detect->flowvars : NULL;
		retire(detector);
	}
}

static ALWAYS_INLINE void conclude(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	if (UNLIKELY(detector->alert_count))
		alerts_settle(detector);
	if (UNLIKELY(detector->effort.started_ns))
		effort_settle(detector);
	count_funnel(detector);
	if (flow)
		hand_back_flowvars(detector, flow);
	if (UNLIKELY(detector->limit || detector->explanation || detector->match.packet->drop ||
		     detector->lane || (flow && flow->flags & (FLOW_BLOCKED | FLOW_PASSED))))
		conclude_eventful(detector);
}

static NEVER_INLINE void inspect_alone(struct detector *detector, struct packet *packet)
{
	begin(detector, packet, NULL, packet->time_us);
	detector->match.direction = TO_SERVER;
	detector->match.source = packet_source(packet);
	detector->match.destination = packet_destination(packet);
	detector->ip_proto = packet->ip_proto;
	detector->source_port = packet->source_port;
	detector->destination_port = packet->destination_port;
	raw_packet(detector, false);
}

static ALWAYS_INLINE void inspect_in_flow(struct detector *detector, struct packet *packet, struct flow *flow,
					  enum direction direction)
{
	begin(detector, packet, flow, packet->time_us);
	detector_face(detector, direction);
	if (UNLIKELY(flow->detect && flow->detect->tag_packets))
		alerts_log_tagged(detector);
	if (UNLIKELY(detector->ruleset->has_replacers) && packet->payload_len && !(flow->flags & FLOW_OPAQUE))
		raw_replace(detector);
	bool is_sound = (packet->flags & (PACKET_TRANSPORT | PACKET_BAD_CHECKSUM)) == PACKET_TRANSPORT;
	if (is_sound && flow->ip_proto == IPPROTO_TCP)
		service_segment(detector);
	else if (is_sound && flow->ip_proto == IPPROTO_UDP && packet->payload_len)
		service_datagram(detector);
	else
		raw_packet(detector, false);
}

static NEVER_INLINE void follow_verdict(struct detector *detector, struct packet *packet, struct flow *flow,
					enum direction direction)
{
	if (detector->lane)
		offload_lane_follow(detector->lane, flow, packet, direction);
	if (flow->flags & FLOW_BLOCKED) {
		packet->drop = DROP_blocked_flow;
		event_log_drop(detector->events, packet, flow, detector->blocker);
	} else if (flow->ip_proto == IPPROTO_TCP &&
		   (packet->flags & (PACKET_TRANSPORT | PACKET_BAD_CHECKSUM)) == PACKET_TRANSPORT) {
		/* The stream must still see the close, or the next connection on these ports would pass too.
		 */
		begin(detector, packet, flow, packet->time_us);
		if (flow->flags & (FLOW_OFFERED | FLOW_OFFLOADED))
			stream_catch_up(&detector->streams, &flow->stream, packet, direction);
		stream_segment(&detector->streams, &flow->stream, packet, direction);
	}
}

static bool is_placed_elsewhere(struct engine *engine, struct packet *packet, struct flow *flow)
{
	if (packet->flags & (PACKET_TUNNEL | PACKET_FRAGMENT))
		return false;
	if (!flow->rules_generation && (flow->place == PLACE_HOME || flow->place == PLACE_SHED))
		flow->place = engine->place_flow(engine->user);
	if (flow->place == PLACE_SHED && !pace_shed(&engine->detector, packet, flow))
		flow->place = PLACE_HOME;
	packet->place = flow->place;
	return flow->place;
}

static NEVER_INLINE bool quotes_blocked_flow(const struct engine *engine, const struct packet *packet)
{
	const struct flow *quoted = flow_quoted(engine->detector.flows, packet);
	return quoted && quoted->flags & FLOW_BLOCKED;
}

/* Whether the packet is yet to be examined. Its flow may be NULL. */
static ALWAYS_INLINE bool admits(struct engine *engine, struct packet *packet, struct flow *flow,
				 enum direction direction)
{
	if (!flow && quotes_blocked_flow(engine, packet)) {
		packet->drop = DROP_blocked_flow;
		event_log_drop(engine->detector.events, packet, NULL, NULL);
		return false;
	}
	if (UNLIKELY(!flow) && flow_tracks(packet) && pace_flowless(&engine->detector, packet))
		return false;
	if (flow && engine->place_flow && is_placed_elsewhere(engine, packet, flow))
		return false;
	if (flow && UNLIKELY(flow->flags & FLOW_WOUND_UP)) {
		follow_verdict(&engine->detector, packet, flow, direction);
		return false;
	}
	return LIKELY(!engine->detector.is_pressed) || !flow ||
	       !pace_packet(&engine->detector, packet, flow, direction);
}

static ALWAYS_INLINE void examine(struct detector *detector, struct packet *packet, struct flow *flow,
				  enum direction direction)
{
	if (flow) {
		inspect_in_flow(detector, packet, flow, direction);
		return;
	}
	inspect_alone(detector, packet);
	if (flow_tracks(packet))
		limit_meet(detector, LIMIT_flow_capacity, COVERS_HEADERS);
}

/* Whether examining and concluding the packet would do no more than give it to its stream. */
static ALWAYS_INLINE bool is_idle_ack(const struct detector *detector, const struct packet *packet,
				      const struct flow *flow, enum direction direction)
{
	const struct detect_flow *state = flow->detect;
	return packet->tcp_flags == TCP_ACK && !packet->payload_len &&
	       !(packet->flags & PACKET_BAD_CHECKSUM) &&
	       flow->rules_generation == detector->ruleset->generation &&
	       flow_has_no_header_rules(flow, direction) &&
	       !(state && (state->tag_packets || state->unacknowledged[!direction])) &&
	       !detector->explanation && !detector->lane && !detector->ruleset->unfiltered;
}

static ALWAYS_INLINE void inspect(struct engine *engine, struct packet *packet, uint32_t hash,
				  struct flow *guess)
{
	struct detector *detector = &engine->detector;
	enum direction direction = TO_SERVER;
	profile_enter(detector->profile, STAGE_flow);
	struct flow *flow = guess || flow_tracks(packet)
				    ? flow_get(detector->flows, packet, hash, guess, &direction)
				    : NULL;
	profile_enter(detector->profile, STAGE_filter);
	if (!admits(engine, packet, flow, direction))
		return;
	if (flow && is_idle_ack(detector, packet, flow, direction) &&
	    stream_take_routine(&detector->streams, &flow->stream, packet, direction))
		return;
	examine(detector, packet, flow, direction);
	conclude(detector);
}

void engine_inspect(struct engine *engine, struct packet *packets, unsigned count)
{
	struct lookahead ahead;

	enum stage stage = profile_enter(engine->detector.profile, STAGE_flow);
	pace_observe(&engine->detector);
	lookahead_start(&ahead, &engine->detector, packets, count);
	for (unsigned i = 0; i < count; i++) {
		if (packets[i].ip_version)
			inspect(engine, &packets[i], ahead.hashes[i], ahead.flows[i]);
	}
	profile_enter(engine->detector.profile, stage);
}

void engine_normalise(struct engine *engine, bool is_on)
{
	engine->detector.streams.is_inline = is_on && engine->detector.is_inline;
}

void engine_set_hooks(struct engine *engine, struct graph_hooks *hooks)
{
	engine->detector.graph = hooks;
}

void engine_prefetch(struct engine *engine, const struct packet *packets, unsigned count, uint32_t *hashes)
{
	struct lookahead ahead;
	pace_observe(&engine->detector);
	lookahead_start(&ahead, &engine->detector, packets, count);
	memcpy(hashes, ahead.hashes, count * sizeof *hashes);
}

bool engine_admit(struct engine *engine, struct packet *packet, uint32_t hash, struct flow **found)
{
	enum direction direction = TO_SERVER;
	struct flow_table *flows = engine->detector.flows;
	struct flow *flow = *found =
		flow_tracks(packet) ? flow_get(flows, packet, hash, flow_prefetch(flows, hash), &direction)
				    : NULL;
	if (!admits(engine, packet, flow, direction))
		return false;
	/* Marks the flow as placed, even if no node ever examines it. */
	if (flow && !flow->rules_generation)
		begin(&engine->detector, packet, flow, packet->time_us);
	return true;
}

uint32_t engine_flow_index(const struct engine *engine, const struct flow *flow)
{
	return flow_index(engine->detector.flows, flow);
}

bool engine_examine(struct engine *engine, struct packet *packet, struct flow *flow, bool fields_only)
{
	struct detector *detector = &engine->detector;
	enum stage stage = profile_enter(detector->profile, STAGE_filter);
	detector->fields_only = fields_only;
	examine(detector, packet, flow, flow ? flow_direction(flow, packet) : TO_SERVER);
	profile_enter(detector->profile, stage);
	return detector->alert_count;
}

unsigned engine_settle_node(struct engine *engine, unsigned node)
{
	return nodes_settle(&engine->detector, node);
}

void engine_conclude(struct engine *engine, bool is_dropped)
{
	if (UNLIKELY(engine->detector.alert_count))
		nodes_conclude(&engine->detector, is_dropped);
	conclude(&engine->detector);
}

void engine_tick(struct engine *engine, uint64_t now_us)
{
	enum stage stage = profile_enter(engine->detector.profile, STAGE_flow);
	flow_table_expire(engine->detector.flows, now_us, EXPIRY_BUDGET);
	profile_enter(engine->detector.profile, stage);
}

void engine_rest(struct engine *engine)
{
	effort_refill(&engine->detector);
	pace_observe(&engine->detector);
}

void engine_flush(struct engine *engine)
{
	struct event_sink *events = engine->detector.events;
	bool may_wait = events->may_wait;
	events->may_wait = true;
	flow_table_flush(engine->detector.flows);
	events->may_wait = may_wait;
}

void engine_refit(struct engine *engine, struct fitting *fitting)
{
	detector_refit(&engine->detector, fitting);
}

const struct rule_activity *engine_activity(const struct engine *engine)
{
	return engine->detector.activity;
}

const struct flow_table *engine_flows(const struct engine *engine)
{
	return engine->detector.flows;
}
