/*
 * From decoded packets to verdicts. Plain packets are inspected in batches. A tunnel, a fragment or a chained
 * frame is inspected alone, after those before it.
 *
 * Of a diverted flow, the home worker still inspects the wrappers: fragments and the tunnel's own packets. It
 * must open them anyway to learn the flow. The overflow worker opens them again and inspects what is inside.
 * So does the worker that the ports inside choose, with `workers.spread: ports`.
 */
#include "port/checksums.h"
#include "verdict/effort.h"
#include "worker/worker.h"

/* A place, beside those of decode/packet.h: this plus the index of the worker that the ports choose. */
enum { PLACE_BY_PORTS = PLACE_SHED + 1 };

static inline void verify(struct worker *worker, struct packet *packet)
{
	if (worker->settings->checksums == CHECKSUMS_ALL && packet->ip_version)
		checksum_verify(worker->is_overflow ? &worker->recoder : &worker->decoder, packet);
}

static void verify_batch(struct worker *worker)
{
	for (unsigned i = 0; i < worker->batch_count; i++) {
		const struct rte_mbuf *frame = worker->batch_frames[i];
		if (frame->ol_flags &&
		    (frame_has_pending_checksum(frame) ||
		     (nic_vouches(frame, &worker->batch[i]) && worker->settings->port_offloads)))
			COUNT(&worker->counters, checksum_offloaded);
		else
			verify(worker, &worker->batch[i]);
	}
}

/* What follows the engine for every packet, of any layer. */
static ALWAYS_INLINE void conclude(struct worker *worker, struct packet *packet)
{
	if (UNLIKELY(packet->flags & (PACKET_REJECT | PACKET_REJECT_PEER)))
		egress_reject(worker, packet);
	if (UNLIKELY(worker->lane))
		offload_lane_note_verdict(worker->lane, packet);
	if (UNLIKELY(packet->flags & PACKET_MALFORMED) && !packet->drop)
		packet->drop = engine_meet_limit(worker->engine, packet, LIMIT_malformed);
}

static bool is_diverted(uint8_t place)
{
	return place != PLACE_HOME && place != PLACE_SHED;
}

/* Takes the frame, unless it is simply to be forwarded. */
static ALWAYS_INLINE bool takes_aside(struct worker *worker, struct rte_mbuf *frame, enum drop_reason drop,
				      uint8_t place)
{
	if (UNLIKELY(drop) &&
	    !(drop_is_for_fragments(drop) && worker->is_inline && !engine_can_drop(worker->engine))) {
		egress_drop(worker, frame, drop);
	} else if (UNLIKELY(is_diverted(place))) {
		counter_add(&worker->counters,
			    place < PLACE_BY_PORTS ? COUNTER_diverted : COUNTER_handed_over, 1);
		frame_notes(frame)->is_placed = true;
		egress_hand_over(worker, frame, place % PLACE_BY_PORTS);
	} else if (UNLIKELY(worker->lane) && offload_lane_holds(worker->lane)) {
		egress_delay(worker, frame);
	} else {
		return false;
	}
	return true;
}

static void dispatch(struct worker *worker, struct rte_mbuf *frame, enum drop_reason drop, uint8_t place)
{
	if (!takes_aside(worker, frame, drop, place))
		egress_forward(worker, frame);
}

/* Keeps the packet as it was decoded, for an overflow worker. */
static void keep_decoded(struct rte_mbuf *frame, const struct packet *packet)
{
	struct packet *kept = &frame_notes(frame)->decoded;
	*kept = *packet;
	kept->place = PLACE_HOME;
}

static void examine_layer(struct worker *worker, struct packet *packet)
{
	if (worker->walker)
		walker_inspect(worker->walker, packet);
	else
		engine_inspect(worker->engine, packet, 1);
}

static void examine_mirrored(struct worker *worker, struct packet *packet)
{
	if (worker->walker)
		walker_drain(worker->walker);
	engine_normalise(worker->engine, false);
	examine_layer(worker, packet);
	engine_normalise(worker->engine, true);
	/* A reset would reach the hosts of the real connection. */
	packet->flags &= ~(PACKET_REJECT | PACKET_REJECT_PEER);
}

static bool holds_fragments(const struct worker *worker)
{
	/* Even a passive run must, if their datagram may be diverted. */
	return worker->is_inline || worker->settings->overflow_workers;
}

/* False if the packet is this worker's. Where its frames are not held, a copy of it goes instead. */
static bool hands_on(struct worker *worker, const struct packet *packet)
{
	const unsigned owner = packet->ip_version ? balance_owner_of_flow(worker, packet) : worker->index;
	if (owner == worker->index)
		return false;
	if (holds_fragments(worker)) {
		worker->layered_place = (uint8_t)(PLACE_BY_PORTS + owner);
		return true;
	}
	struct rte_mbuf *copy =
		frame_create(worker->team->config.pool, (struct span){ packet->data, packet->len });
	counter_add(&worker->counters, copy ? COUNTER_handed_over : COUNTER_copies_lost, 1);
	if (copy) {
		keep_decoded(copy, packet);
		frame_notes(copy)->time_us = packet->time_us;
		frame_notes(copy)->is_copy = true;
		egress_hand_over(worker, copy, owner);
	}
	return true;
}

static void inspect_layer(void *user, struct packet *packet)
{
	struct worker *worker = user;
	if (defrag_wants(packet) ? worker->is_reopening
				 : worker->spreads_by_ports && hands_on(worker, packet))
		return;
	/* The store may refer only to bytes that lie in their frame. */
	struct rte_mbuf *frame = packet->frame;
	if (frame && frame->nb_segs > 1)
		packet->frame = NULL;
	if (!frame_has_pending_checksum(frame))
		verify(worker, packet);
	if (packet->flags & PACKET_MIRRORED)
		examine_mirrored(worker, packet);
	else
		examine_layer(worker, packet);
	packet->frame = frame;
	if (frame && packet->flags & PACKET_REWRITTEN)
		frame_notes(frame)->is_rewritten = true;
	conclude(worker, packet);
	worker->layered_place = packet->place;
}

void inspect_copy(struct worker *worker, struct rte_mbuf *frame, struct packet *packet)
{
	packet->frame = frame;
	inspect_flush(worker);
	inspect_layer(worker, packet);
	frame_free(frame);
}

static enum drop_reason meet_limit(void *user, const struct packet *packet, enum limit limit)
{
	return engine_meet_limit(((struct worker *)user)->engine, packet, limit);
}

static void settle_held(void *user, void *held, uint8_t port, enum drop_reason drop)
{
	struct worker *worker = user;
	struct rte_mbuf *frame = held;
	counter_add(&worker->counters, COUNTER_held, (uint64_t)-1);
	worker->held_segments -= frame->nb_segs;
	dispatch(worker, frame, drop, worker->layered_place);
}

static NEVER_INLINE void inspect_layers(struct worker *worker, struct rte_mbuf *frame, struct packet *packet)
{
	keep_decoded(frame, packet);
	packet->frame = frame;
	worker->is_reopening =
		worker->is_overflow || (worker->spreads_by_ports && frame_notes(frame)->is_placed);
	worker->opener = worker->is_reopening ? worker->recoder : worker->decoder;
	defrag_audit(worker->defrag, engine_audits(worker->engine));
	defrag_let_by(worker->defrag, !engine_can_drop(worker->engine) &&
					      !worker->settings->overflow_workers &&
					      !worker->spreads_by_ports);
	if (defrag_inspect(worker->defrag, packet)) {
		COUNT(&worker->counters, held);
		/* Defragmentation limits frames; chains of many segments must not drain the pool within that
		 * limit. */
		worker->held_segments += frame->nb_segs;
		if (worker->held_segments > worker->settings->defrag_frames)
			defrag_flush(worker->defrag);
	} else {
		if (frame->nb_segs > 1 && worker->is_inline)
			frame_scatter(frame, packet->data);
		dispatch(worker, frame, packet->drop, worker->layered_place);
	}
	worker->layered_place = PLACE_HOME;
}

/* Acts on the verdict. Returns whether the frame is still to be forwarded. */
static ALWAYS_INLINE bool finish_plain(struct worker *worker, struct rte_mbuf *frame, struct packet *packet)
{
	conclude(worker, packet);
	if (UNLIKELY(is_diverted(packet->place))) {
		keep_decoded(frame, packet);
	} else if (UNLIKELY(packet->flags & PACKET_REWRITTEN) && worker->is_inline) {
		checksum_mend(packet);
		frame_notes(frame)->is_rewritten = true;
		if (frame->nb_segs > 1)
			frame_scatter(frame, packet->data);
	}
	return !takes_aside(worker, frame, packet->drop, packet->place);
}

static void finish_walked(void *user, void *frame, struct packet *packet)
{
	struct worker *worker = user;
	counter_add(&worker->counters, COUNTER_held, (uint64_t)-1);
	if (finish_plain(worker, frame, packet))
		egress_forward(worker, frame);
}

static void submit_batch(struct worker *worker)
{
	/* A chained frame's bytes last only until the next frame is decoded. */
	bool ends_in_chain = worker->batch_frames[worker->batch_count - 1]->nb_segs > 1;
	counter_add(&worker->counters, COUNTER_held, worker->batch_count);
	walker_submit(worker->walker, worker->batch, (void *const *)worker->batch_frames,
		      worker->batch_count);
	worker->batch_count = 0;
	if (ends_in_chain)
		walker_drain(worker->walker);
}

unsigned inspect_recirculate(struct worker *worker, unsigned arrivals)
{
	/* A capture's clock can leap, which would end the flows of packets that still wait. */
	if (worker->team->on_capture)
		walker_drain(worker->walker);
	return walker_recirculate(worker->walker, arrivals);
}

NEVER_INLINE void inspect_flush(struct worker *worker)
{
	if (!worker->batch_count)
		return;
	if (worker->settings->checksums == CHECKSUMS_ALL && !worker->is_overflow)
		verify_batch(worker);
	if (worker->walker) {
		submit_batch(worker);
		return;
	}
	engine_inspect(worker->engine, worker->batch, worker->batch_count);
	enum stage stage = trace_stage(worker->tracer, STAGE_port);
	unsigned forwarded = 0;
	for (unsigned i = 0, count = worker->batch_count; i < count; i++)
		if (finish_plain(worker, worker->batch_frames[i], &worker->batch[i]))
			worker->batch_frames[forwarded++] = worker->batch_frames[i];
	egress_forward_all(worker, worker->batch_frames, forwarded);
	trace_stage(worker->tracer, stage);
	worker->batch_count = 0;
}

ALWAYS_INLINE void inspect_frame(struct worker *worker, struct rte_mbuf *frame, struct packet *slot)
{
	if (UNLIKELY(defrag_wants(slot))) {
		inspect_flush(worker);
		inspect_layers(worker, frame, slot);
		return;
	}
	worker->batch_frames[worker->batch_count++] = frame;
	if (UNLIKELY(worker->batch_count == MAX_BURST || frame->nb_segs > 1))
		inspect_flush(worker);
}

static bool resize(struct packet *packet, int by)
{
	struct rte_mbuf *frame = packet->frame;
	if (!(by > 0 ? rte_pktmbuf_prepend(frame, (uint16_t)by) : rte_pktmbuf_adj(frame, (uint16_t)-by)))
		return false;
	frame_notes(frame)->wire_len += (uint32_t)by;
	frame_notes(frame)->is_rewritten = true;
	/* The kernel finishes no checksum of a packet that comes back changed. */
	if (frame_has_pending_checksum(frame))
		packet->flags |= PACKET_REWRITTEN;
	return true;
}

static struct walker *create_walker(struct worker *worker)
{
	return walker_create(&(struct walker_config){
		.policy = worker->team->config.policy,
		.settings = worker->settings,
		.engine = worker->engine,
		.counters = &worker->counters,
		.events = worker->events,
		.is_inline = worker->is_inline,
		.done = finish_walked,
		.user = worker,
		.index = worker->index,
		.resize = resize,
	});
}

bool inspect_init(struct worker *worker)
{
	const struct team *team = worker->team;
	worker->arena = arena_create(arena_size_for(worker->settings));
	if (!worker->arena)
		return false;
	if (worker->settings->worker_prefault)
		arena_prefault(worker->arena, worker->settings->worker_memory ? SIZE_MAX : 512 * MIB);
	worker->events = output_sink(team->config.output, worker->index, &worker->counters);
	worker->tracer = team->config.explanation ? explanation_tracer(team->config.explanation) : NULL;
	if (worker->profile) {
		worker->profile->tracer.next = worker->tracer;
		worker->tracer = &worker->profile->tracer;
	}
	worker->engine = engine_create(&(struct engine_config){
		.settings = worker->settings,
		.ruleset = team->config.ruleset,
		.shared = team->shared,
		.arena = worker->arena,
		.counters = &worker->counters,
		.events = worker->events,
		.frames = &frame_references,
		.tracer = worker->tracer,
		.lane = worker->lane,
		.is_inline = worker->is_inline,
		.remembers_blocks = team->config.remembers_blocks,
		.place_flow = worker->is_overflow || team->on_capture ? NULL : balance_place_flow,
		.user = worker,
		.clock_ns = team->on_capture ? NULL : effort_clock_ns,
	});
	if (worker->engine && team->config.explanation)
		explanation_attach(team->config.explanation, worker->engine);
	if (worker->engine && team->config.policy)
		worker->walker = create_walker(worker);
	worker->opener = worker->decoder;
	worker->defrag = defrag_create(&(struct defrag_config){
		.decoder = &worker->opener,
		.arena = worker->arena,
		.is_inline = holds_fragments(worker),
		.user = worker,
		.inspect = inspect_layer,
		.settle = settle_held,
		.meet_limit = meet_limit,
	});
	return worker->engine && worker->defrag;
}

void inspect_fini(struct worker *worker)
{
	if (worker->defrag)
		defrag_destroy(worker->defrag);
	walker_destroy(worker->walker);
	if (worker->engine)
		engine_destroy(worker->engine);
	arena_destroy(worker->arena);
}
