/*
 * The path of a packet, from top to bottom.
 *
 *     port → decode → flow → stream → protocol → prefilter → detect → verdict → port
 *                      └──────── nothing to look at: the fast lane ───────┘  └→ output
 *
 * The worker has received a burst, and decoded each frame into a `struct packet`; fragments are joined and
 * tunnels opened. When engine_inspect() returns, it drops those packets that have a `drop` and sends the
 * rest.
 */
#include "pipeline/pipeline.h"

#include "pipeline/admit.h"
#include "pipeline/audit.h"
#include "pipeline/begin.h"
#include "pipeline/chunk.h"
#include "pipeline/conclude.h"
#include "pipeline/deferred.h"
#include "pipeline/engine.h"
#include "pipeline/fast_lane.h"
#include "pipeline/parser.h"
#include "pipeline/prefetch.h"
#include "pipeline/raw.h"
#include "pipeline/readings.h"
#include "pipeline/segment.h"
#include "pipeline/service.h"
#include "pipeline/trial_steps.h"
#include "verdict/alerts.h"
#include "verdict/effort.h"
#include "verdict/limit.h"
#include "verdict/pace.h"

static void inspect(struct engine *engine, struct packet *packet, struct flow *flow,
		    enum direction direction);
static void examine_in_flow(struct engine *engine, struct packet *packet, struct flow *flow,
			    enum direction direction);
static void examine_segment(struct engine *engine, struct packet *packet, struct flow *flow);
static void examine_datagram(struct engine *engine, struct packet *packet, struct flow *flow);

/* 1. Flow. The whole burst is hashed and looked up first, so that its cache misses overlap. */
void engine_inspect(struct engine *engine, struct packet *packets, unsigned count)
{
	struct lookups lookups;
	enum stage stage = trace_stage(engine->tracer, STAGE_flow);
	pace_observe(&engine->verdict, engine->flows, engine->streams.store);
	if (UNLIKELY(engine->trial))
		trial_begin_burst(engine, packets, count);
	prefetch_burst(engine, packets, count, &lookups);
	for (unsigned i = 0; i < count; i++) {
		struct packet *packet = &packets[i];
		struct flow *flow = lookups.flows[i];
		enum direction direction = TO_SERVER;
		prefetch_mapped(packet);
		if (LIKELY(flow) || flow_tracks(packet))
			flow = flow_get(engine->flows, packet, lookups.hashes[i], flow, &direction);
		if (!(flow && fast_lane_takes(engine, packet, flow, direction)))
			inspect(engine, packet, flow, direction);
	}
	if (UNLIKELY(engine->trial))
		trial_end_burst(engine);
	trace_stage(engine->tracer, stage);
}

static NEVER_INLINE void inspect(struct engine *engine, struct packet *packet, struct flow *flow,
				 enum direction direction)
{
	if (LIKELY(packet->ip_version) ? !pipeline_admit(engine, packet, flow, direction) : !engine->audits)
		return;
	trace_stage(engine->tracer, STAGE_filter);
	pipeline_examine(engine, packet, flow, direction);
	pipeline_conclude(engine);
	trace_stage(engine->tracer, STAGE_flow);
}

/* 2. No rule sees a packet whose flow is another worker's, is blocked or passed, or must slow down. */
ALWAYS_INLINE bool pipeline_admit(struct engine *engine, struct packet *packet, struct flow *flow,
				  enum direction direction)
{
	if (UNLIKELY(!flow))
		return admit_flowless(engine, packet);
	if (engine->place_flow && !admit_here(engine, packet, flow))
		return false;
	if (UNLIKELY(flow->flags & FLOW_DECIDED)) {
		admit_decided(engine, packet, flow, direction);
		return false;
	}
	return LIKELY(!engine->verdict.pacing.is_on) ||
	       !pace_packet(&engine->verdict, packet, flow, direction);
}

/* 3. TCP is reassembled and UDP parsed. Anything else, or with a bad checksum, is inspected alone. */
ALWAYS_INLINE void pipeline_examine(struct engine *engine, struct packet *packet, struct flow *flow,
				    enum direction direction)
{
	begin_inspection(engine, packet, flow);
	if (UNLIKELY(engine->audits))
		audit_begin(engine, direction);
	if (LIKELY(flow))
		examine_in_flow(engine, packet, flow, direction);
	else if (packet->ip_version)
		raw_packet(engine, false);
	if (UNLIKELY(!flow) && flow_tracks(packet))
		limit_meet(&engine->verdict, LIMIT_flow_capacity, COVERS_HEADERS);
	if (UNLIKELY(engine->audits))
		audit_end(engine);
}

static ALWAYS_INLINE void examine_in_flow(struct engine *engine, struct packet *packet, struct flow *flow,
					  enum direction direction)
{
	match_set_direction(&engine->match, engine->packet_direction = direction);
	if (UNLIKELY(flow->storage && flow->storage->tag_packets))
		alerts_log_tagged(&engine->verdict);
	if (UNLIKELY(engine->ruleset->has_replacers) && packet->payload_len &&
	    !(flow->flags & FLOW_ENCRYPTED))
		raw_replace(engine);
	if (packet_is_sound(packet) && flow->ip_proto == IPPROTO_TCP)
		examine_segment(engine, packet, flow);
	else if (flow->ip_proto == IPPROTO_UDP && packet->payload_len &&
		 (packet_is_sound(packet) || service_parses_damaged(engine)))
		examine_datagram(engine, packet, flow);
	else
		raw_packet(engine, false);
}

/* 4. Stream. The next segment in order is one chunk. Any other may unlock several, which come to step 5 too.
 */
static ALWAYS_INLINE void examine_segment(struct engine *engine, struct packet *packet, struct flow *flow)
{
	const enum direction direction = engine->match.direction;
	trace_stage(engine->tracer, STAGE_stream);
	engine->parse.inflated = 0;
	if (flow->max_deferred && !(deferred_admit(flow, packet, direction) &&
				    stream_is_next(&engine->streams, &flow->stream, packet, direction)))
		deferred_flush(engine);
	if (stream_is_next(&engine->streams, &flow->stream, packet, direction)) {
		stream_take_next(&engine->streams, &flow->stream, packet, direction);
		if (packet->payload_len)
			pipeline_chunk(engine, packet_payload(packet), packet->frame, true);
		service_settle_direction(engine);
	} else {
		segment_take(engine);
	}
	trace_stage(engine->tracer, STAGE_filter);
	if (!engine->has_seen_payload && !(flow->flags & FLOW_PASSED))
		raw_packet(engine, !engine->match.is_stray);
	if (UNLIKELY(engine->verdict.alert_count))
		parser_describe_alerts(engine);
}

/*
 * 5. Protocol, prefilter and detection. Raw rules see the bytes, and then the parser does. Its fields and
 * bodies go through the prefilter and detection in their turn. Matches are only queued.
 */
ALWAYS_INLINE void pipeline_chunk(struct engine *engine, struct span bytes, void *frame, bool is_next)
{
	const struct flow *flow = engine->match.flow;
	const enum direction direction = engine->match.direction;
	if (flow->flags & FLOW_PASSED)
		return;
	enum stage stage = trace_stage(engine->tracer, STAGE_filter);
	chunk_take_turn(engine, bytes.len);
	if (!engine->is_inline && engine->match.packet && !engine->prefilter.has_seen_headers)
		raw_headers_first(engine);
	detect_set_chunk(&engine->detect, bytes, frame);
	if (flow->flags & FLOW_ENCRYPTED) {
		chunk_inspect_encrypted(engine, bytes, frame);
	} else {
		chunk_check_window(engine, bytes.len);
		if (!(UNLIKELY(service_is_in_doubt(engine, bytes.len)) &&
		      service_probe_chunk(engine, bytes))) {
			raw_chunk(engine, bytes);
			deferred_parse(engine, bytes, is_next);
		}
		if (UNLIKELY(engine->detect.written & engine->ruleset->verdicts_read) && flow->service)
			raw_repeat(engine, bytes);
	}
	detect_set_chunk(&engine->detect, (struct span){ 0 }, NULL);
	if (UNLIKELY(flow->has_readings))
		readings_take(engine, direction, bytes);
	trace_stage(engine->tracer, stage);
}

/* The same for UDP. */
static ALWAYS_INLINE void examine_datagram(struct engine *engine, struct packet *packet, struct flow *flow)
{
	const struct span payload = packet_payload(packet);
	if (flow_is_unprobed(flow, engine->match.direction))
		service_probe_datagram(engine);
	raw_packet(engine, false);
	if (!flow->service)
		return;
	detect_set_chunk(&engine->detect, payload, NULL);
	parser_feed(engine, proxy_header_strip(payload));
	if (UNLIKELY(engine->detect.written & engine->ruleset->verdicts_read))
		raw_repeat(engine, payload);
}

/* 6. Verdict. Thresholds and actions take the matches in rule order, and then any limit that was met has its
 * say. */
ALWAYS_INLINE void pipeline_conclude(struct engine *engine)
{
	struct verdict *verdict = &engine->verdict;
	struct packet *packet = engine->match.packet;
	struct flow *flow = engine->match.flow;
	if (UNLIKELY(verdict->alert_count))
		conclude_matches(engine);
	if (UNLIKELY(verdict->effort.started_ns))
		effort_charge(verdict);
	prefilter_count_funnel(&engine->prefilter, engine->counters);
	if (flow)
		conclude_flow_state(engine);
	if (UNLIKELY(verdict->limit))
		limit_apply(verdict);
	if (UNLIKELY(engine->trial))
		trial_conclude(engine);
	TRACE(engine->tracer, TRACE_PACKET);
	if (UNLIKELY(packet->drop))
		conclude_drop(engine);
	if (flow) {
		conclude_decided_flow(engine);
		needs_update(engine, flow);
	}
}
