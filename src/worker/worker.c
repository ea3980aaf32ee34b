/* The loop: frames from the ports and from other workers, a burst at a time. */
#include "worker/worker.h"

#include <poll.h>
#include <rte_cycles.h>

#include "base/heap.h"
#include "port/spread.h"

enum { FIRST_NAP_US = 8, NANOSECONDS_IN_US = 1000 };

/* What the packets of one port and link type have in common. */
static struct packet blank_packet(const struct worker *worker, unsigned port, unsigned format)
{
	return (struct packet){ .flags = worker->team->config.ports[port]->is_mapped ? PACKET_MAPPED : 0,
				.link = link_formats[format].link,
				.port = (uint8_t)(port % PAIR_PORTS),
				.pair = (uint8_t)(port / PAIR_PORTS) };
}

static ALWAYS_INLINE void decode_frame(struct worker *worker, struct rte_mbuf *frame, struct packet *packet)
{
	const struct frame_notes *notes = frame_notes(frame);
	packet->data = rte_pktmbuf_mtod(frame, uint8_t *);
	packet->frame = frame;
	packet->time_us = notes->time_us;
	packet->len = frame->pkt_len;
	if (UNLIKELY(frame->nb_segs > 1)) {
		packet->data = frame_bytes(frame, worker->scratch);
		packet->frame = NULL;
	}
	if (UNLIKELY(notes->wire_len > frame->pkt_len)) {
		packet->flags |= PACKET_CUT;
		counter_add(&worker->counters, COUNTER_oversize, !worker->team->on_capture);
	}
	decode_packet(&worker->decoder, packet);
}

static bool selected(struct worker *worker, struct rte_mbuf *frame)
{
	const struct frame_notes *notes = frame_notes(frame);
	struct span bytes = { frame_bytes(frame, worker->scratch), frame->pkt_len };
	return filter_selects(worker->team->config.filter, notes->format, bytes, notes->wire_len);
}

/* Inspects the frame, or hands it to the worker whose it is. */
static void place(struct worker *worker, struct rte_mbuf *frame, struct packet *packet)
{
	struct frame_notes *notes = frame_notes(frame);
	const unsigned owner = balance_owner(worker, packet, &notes->is_placed);
	if (owner != worker->index) {
		COUNT(&worker->counters, handed_over);
		notes->decoded = *packet;
		egress_hand_over(worker, frame, owner);
		return;
	}
	const bool must_go_first = worker->spreads_by_ports && spread_keeps(packet);
	inspect_frame(worker, frame, packet);
	if (must_go_first)
		inspect_flush(worker);
}

static NEVER_INLINE void admit_any(struct worker *worker, struct rte_mbuf *frame, unsigned port)
{
	const struct team_config *config = &worker->team->config;
	struct frame_notes *notes = frame_notes(frame);
	if (config->filter && !selected(worker, frame)) {
		COUNT(&worker->counters, filtered);
		inspect_flush(worker);
		egress_forward(worker, frame);
		return;
	}
	struct packet *packet = inspect_slot(worker);
	*packet = blank_packet(worker, port, notes->format);
	decode_frame(worker, frame, packet);
	if (UNLIKELY(config->ports[port]->is_sparse))
		packet->flags |= PACKET_SPARSE | (notes->is_from_server ? PACKET_FROM_SERVER : 0);
	if (worker->settings->worker_count > 1)
		place(worker, frame, packet);
	else
		inspect_frame(worker, frame, packet);
}

/* The same for a whole burst, where every frame is this worker's. */
static void admit_all(struct worker *worker, struct rte_mbuf **frames, unsigned count, unsigned port)
{
	if (worker->batch_count + count > MAX_BURST)
		inspect_flush(worker);
	const unsigned format = frame_notes(frames[0])->format;
	const struct packet blank = blank_packet(worker, port, format);
	struct packet *packet = inspect_slot(worker);
	struct rte_mbuf **batched = &worker->batch_frames[worker->batch_count];
	for (struct rte_mbuf **next = frames; next != frames + count; next++) {
		struct rte_mbuf *frame = *next;
		*packet = blank;
		if (UNLIKELY(frame_notes(frame)->format != format))
			*packet = blank_packet(worker, port, frame_notes(frame)->format);
		decode_frame(worker, frame, packet);
		if (LIKELY(packet->frame && !defrag_wants(packet))) {
			*batched++ = frame;
			packet++;
			continue;
		}
		worker->batch_count = (unsigned)(packet - worker->batch);
		inspect_frame(worker, frame, packet);
		packet = inspect_slot(worker);
		batched = &worker->batch_frames[worker->batch_count];
	}
	worker->batch_count = (unsigned)(packet - worker->batch);
	if (worker->batch_count == MAX_BURST)
		inspect_flush(worker);
}

static NEVER_INLINE void admit(struct worker *worker, struct rte_mbuf **frames, unsigned count, unsigned port)
{
	const struct team_config *config = &worker->team->config;
	const bool takes_all =
		!config->filter && !config->ports[port]->is_sparse && worker->settings->worker_count == 1;
	const uint8_t way_out = (uint8_t)port_peer(port, config->port_count);
	uint64_t bytes = 0;
	worker->now_us = frame_notes(frames[count - 1])->time_us;
	counter_add(&worker->counters, COUNTER_received, count);
	for (unsigned i = 0; i < count; i++) {
		struct frame_notes *notes = frame_notes(frames[i]);
		notes->way_out = way_out;
		notes->has_verdict = notes->is_reply = notes->is_rewritten = notes->is_placed =
			notes->is_copy = false;
		bytes += frames[i]->pkt_len;
	}
	if (LIKELY(takes_all))
		admit_all(worker, frames, count, port);
	else
		for (unsigned i = 0; i < count; i++)
			admit_any(worker, frames[i], port);
	counter_add(&worker->counters, COUNTER_received_bytes, bytes);
	count_up(&worker->traffic[port].received, count);
	count_up(&worker->traffic[port].received_bytes, bytes);
}

static void take_over(struct worker *worker, struct rte_mbuf *frame)
{
	FRAME_ARRIVES(frame);
	const struct frame_notes *notes = frame_notes(frame);
	if (notes->has_verdict) {
		egress_forward(worker, frame);
		return;
	}
	worker->now_us = notes->time_us;
	struct packet *packet = inspect_slot(worker);
	*packet = notes->decoded;
	packet->data = frame_bytes(frame, worker->scratch);
	if (notes->is_copy)
		inspect_copy(worker, frame, packet);
	else if (notes->is_placed || worker->is_overflow)
		inspect_frame(worker, frame, packet);
	else
		place(worker, frame, packet);
}

/* The reader of a capture waits here, and never at a full ring, whose consumer may be waiting for it. */
static bool others_have_room(const struct worker *worker)
{
	for (unsigned to = 0; to < worker->team->size; to++)
		if (to != worker->index &&
		    rte_ring_free_count(team_ring(worker->team, worker->index, to)) < MAX_BURST)
			return false;
	return true;
}

static unsigned poll_port(struct worker *worker, unsigned index)
{
	struct port *port = worker->team->config.ports[index];
	if (worker->index >= port->rx_queues || (port->is_capture && !others_have_room(worker)))
		return 0;
	struct rte_mbuf *frames[MAX_BURST];
	unsigned count = port->ops->receive(port, worker->index, frames,
					    port->is_capture ? MAX_BURST : balance_burst(worker, index));
	if (!port->is_capture) {
		for (unsigned i = 0; i < count; i++)
			rte_prefetch0(rte_pktmbuf_mtod(frames[i], void *));
		balance_note_burst(worker, index, count);
		balance_observe(worker);
	}
	if (port->ended)
		atomic_store(&worker->team->stopping, true);
	trace_stage(worker->tracer, STAGE_decode);
	if (count)
		admit(worker, frames, count, index);
	trace_stage(worker->tracer, STAGE_port);
	return count;
}

unsigned worker_poll_worker(struct worker *worker, unsigned from)
{
	struct rte_mbuf *frames[MAX_BURST];
	unsigned count = rte_ring_sc_dequeue_burst(team_ring(worker->team, from, worker->index),
						   (void **)frames, MAX_BURST, NULL);
	if (count && !worker->team->on_capture)
		balance_observe(worker);
	for (unsigned i = 0; i < count; i++)
		take_over(worker, frames[i]);
	return count;
}

/* One turn of the loop. Returns 0 if there was nothing to do. */
static unsigned turn(struct worker *worker, enum phase phase)
{
	const struct team *team = worker->team;
	unsigned count = 0;
	for (unsigned i = 0; phase == PHASE_RECEIVE && i < team->config.port_count; i++)
		count += poll_port(worker, i);
	for (unsigned i = 0; i < team->size; i++)
		if (i != worker->index)
			count += worker_poll_worker(worker, i);
	inspect_flush(worker);
	if (worker->walker)
		count += inspect_recirculate(worker, count);

	if (!count && !team->on_capture) {
		worker->now_us = port_clock_us();
		engine_rest(worker->engine);
	}
	defrag_expire(worker->defrag, worker->now_us);
	if (worker->lane)
		offload_lane_poll(worker->lane, egress_release, worker);
	egress_flush(worker);
	engine_tick(worker->engine, worker->now_us);
	return count;
}

static int descriptor_of(const struct port *port, unsigned queue)
{
	return port->queue_sockets ? port->queue_sockets[queue] : port->descriptor;
}

/* Sleeps, longer each time, until a frame comes to a port that can say so. Rings and other ports cannot. */
static void rest(struct worker *worker)
{
	const struct team_config *config = &worker->team->config;
	struct pollfd ports[MAX_PORTS];
	nfds_t count = 0;
	for (unsigned i = 0; i < config->port_count; i++)
		if (worker->index < config->ports[i]->rx_queues)
			ports[count++] =
				(struct pollfd){ .fd = descriptor_of(config->ports[i], worker->index),
						 .events = POLLIN };
	worker->nap_us =
		(unsigned)min_u64(2 * worker->nap_us + FIRST_NAP_US, worker->settings->worker_nap_us);
	ppoll(ports, count, &(struct timespec){ .tv_nsec = (long)worker->nap_us * NANOSECONDS_IN_US }, NULL);
}

static bool phase_over(const struct team *team, enum phase phase)
{
	if (phase == PHASE_RECEIVE)
		return atomic_load(&team->stopping);
	return atomic_load(&team->left[phase - 1]) == team->size;
}

static void note_work(struct worker *worker, uint64_t start)
{
	worker->nap_us = 0;
	if (!worker->team->on_capture)
		counter_add(&worker->counters, COUNTER_busy_ns,
			    (uint64_t)((double)(rte_rdtsc() - start) * worker->ns_a_cycle));
}

static void run_phase(struct worker *worker, enum phase phase)
{
	while (!phase_over(worker->team, phase)) {
		if (UNLIKELY(housekeeping_waits(worker)))
			housekeeping_run(worker);
		uint64_t start = rte_rdtsc();
		if (turn(worker, phase))
			note_work(worker, start);
		else if (worker->team->sleeps)
			rest(worker);
	}
	while (phase != PHASE_RECEIVE && turn(worker, phase))
		;
}

void worker_run(struct worker *worker)
{
	for (enum phase phase = PHASE_RECEIVE; phase < PHASES; phase++) {
		run_phase(worker, phase);
		if (phase == PHASE_DIVERT) {
			defrag_flush(worker->defrag);
			if (worker->lane)
				offload_lane_finish(worker->lane, egress_release, worker);
			egress_flush(worker);
		}
		atomic_fetch_add(&worker->team->left[phase], 1);
	}
}

struct worker *worker_create(struct team *team, unsigned index)
{
	const struct settings *settings = team->config.settings;
	struct worker *worker = heap_zalloc(1, sizeof *worker);
	worker->team = team;
	worker->settings = settings;
	worker->index = index;
	worker->lane = offload_lane(team->config.offload, index);
	worker->ns_a_cycle = (double)NS_PER_S / (double)rte_get_tsc_hz();
	worker->is_inline = team->config.is_inline;
	worker->is_overflow = index >= settings->worker_count;
	worker->spreads_by_ports =
		settings->worker_spread == SPREAD_PORTS && settings->worker_count > 1 && !worker->is_overflow;
	worker->decoder = (struct decoder){ settings, &worker->counters };
	worker->recoder = (struct decoder){ settings, &worker->uncounted };
	worker->to_worker = heap_zalloc(team->size, sizeof *worker->to_worker);
	if (team->config.profile)
		worker->profile = profile_create(ruleset_rules(team->config.ruleset));
	if (!inspect_init(worker)) {
		worker_destroy(worker);
		return NULL;
	}
	return worker;
}

void worker_destroy(struct worker *worker)
{
	if (!worker)
		return;
	inspect_fini(worker);
	free(worker->profile);
	free(worker->saved.bytes);
	free(worker->to_worker);
	free(worker);
}
