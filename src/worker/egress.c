/* The one place where frames leave a worker: to a port, to another worker or back to the pool. */
#include <unistd.h>

#include "verdict/event_log.h"
#include "worker/worker.h"

enum { FULL_RING_NAP_US = 100 };

static unsigned way_in(const struct worker *worker, struct rte_mbuf *frame)
{
	return port_peer(frame_notes(frame)->way_out, worker->team->config.port_count);
}

static void log_drop(struct worker *worker, struct rte_mbuf *frame, enum drop_reason reason)
{
	const struct frame_notes *notes = frame_notes(frame);
	if (notes->is_reply || drop_is_logged_early(reason) ||
	    !event_drop_is_due(worker->events, reason, notes->time_us))
		return;
	/* The scratch space may hold another frame, so a chained one is logged by its first segment. */
	struct packet packet = {
		.data = rte_pktmbuf_mtod(frame, uint8_t *),
		.time_us = notes->time_us,
		.len = frame->data_len,
		.flags = frame->nb_segs > 1 ? PACKET_CUT : 0,
		.link = link_formats[notes->format].link,
		.port = (uint8_t)(way_in(worker, frame) % PAIR_PORTS),
		.pair = (uint8_t)(way_in(worker, frame) / PAIR_PORTS),
	};
	decode_packet(&worker->recoder, &packet);
	packet.drop = reason;
	event_emit_drop(worker->events, &packet, NULL, NULL, 0);
}

void egress_drop(struct worker *worker, struct rte_mbuf *frame, enum drop_reason reason)
{
	static const enum counter counters[DROP_REASONS] = {
#define DROP(id, help) [DROP_##id] = COUNTER_drop_##id,
#include "base/drops.def"
#undef DROP
	};
	if (frame_notes(frame)->is_copy) {
		COUNT(&worker->counters, copies_lost);
		frame_free(frame);
		return;
	}
	counter_add(&worker->counters, frame_notes(frame)->is_reply ? COUNTER_rejects_lost : counters[reason],
		    1);
	count_up(&worker->traffic[way_in(worker, frame)].dropped, !frame_notes(frame)->is_reply);
	log_drop(worker, frame, reason);
	struct port *port = worker->team->config.ports[way_in(worker, frame)];
	if (port->ops->discard && !frame_notes(frame)->is_reply)
		port->ops->discard(port, worker->index, frame);
	frame_free(frame);
}

static NEVER_INLINE void flush_to_port(struct worker *worker, unsigned index)
{
	struct port *port = worker->team->config.ports[index];
	struct outbox *outbox = &worker->to_port[index];
	/* A frame that has been sent may no longer be read. */
	bool is_reply[MAX_BURST] = { false };
	for (unsigned i = 0; i < outbox->count; i++)
		is_reply[i] = frame_notes(outbox->frames[i])->is_reply;
	for (unsigned next = 0; next < outbox->count;) {
		unsigned sent =
			port->ops->send(port, worker->index, outbox->frames + next, outbox->count - next);
		count_up(&worker->traffic[index].sent, sent);
		/* A port may refuse one frame, for its size, and still take the rest. */
		if (!sent)
			egress_drop(worker, outbox->frames[next++], DROP_tx_full);
		for (; sent; sent--)
			counter_add(&worker->counters, is_reply[next++] ? COUNTER_rejects : COUNTER_forwarded,
				    1);
	}
	outbox->count = 0;
}

static void flush_to_worker(struct worker *worker, unsigned to)
{
	struct rte_ring *ring = team_ring(worker->team, worker->index, to);
	struct outbox *outbox = &worker->to_worker[to];
	for (unsigned next = 0; next < outbox->count;) {
		next += rte_ring_sp_enqueue_burst(ring, (void **)outbox->frames + next, outbox->count - next,
						  NULL);
		if (next < outbox->count && !worker->team->on_capture)
			egress_drop(worker, outbox->frames[next++], DROP_queue_full);
		/* The other may itself be waiting, to give the reader of the capture frames to write. */
		else if (next < outbox->count && (worker->index || !worker_poll_worker(worker, to)))
			usleep(FULL_RING_NAP_US);
	}
	outbox->count = 0;
}

void egress_hand_over(struct worker *worker, struct rte_mbuf *frame, unsigned to)
{
	struct outbox *outbox = &worker->to_worker[to];
	FRAME_LEAVES(frame);
	outbox->frames[outbox->count++] = frame;
	if (outbox->count == MAX_BURST)
		flush_to_worker(worker, to);
}

/* Forwards frames that have no port to go to. */
static void spend(struct worker *worker, struct rte_mbuf **frames, unsigned count)
{
	counter_add(&worker->counters, COUNTER_forwarded, count);
	frames_free(frames, count);
}

ALWAYS_INLINE void egress_forward(struct worker *worker, struct rte_mbuf *frame)
{
	struct frame_notes *notes = frame_notes(frame);
	unsigned queues = worker->team->config.ports[notes->way_out]->tx_queues;
	if (worker->index < queues) {
		struct outbox *outbox = &worker->to_port[notes->way_out];
		outbox->frames[outbox->count++] = frame;
		if (outbox->count == MAX_BURST)
			flush_to_port(worker, notes->way_out);
	} else if (queues) {
		notes->has_verdict = true;
		egress_hand_over(worker, frame, worker->index % queues);
	} else {
		spend(worker, &frame, 1);
	}
}

void egress_forward_all(struct worker *worker, struct rte_mbuf **frames, unsigned count)
{
	const struct team_config *config = &worker->team->config;
	if (config->port_count == 1 && !config->ports[0]->tx_queues) {
		spend(worker, frames, count);
		return;
	}
	for (unsigned i = 0; i < count; i++)
		egress_forward(worker, frames[i]);
}

void egress_delay(struct worker *worker, struct rte_mbuf *frame)
{
	if (offload_lane_delay(worker->lane, frame))
		COUNT(&worker->counters, held);
	else
		egress_drop(worker, frame, DROP_card_busy);
}

void egress_release(void *user, void *frame)
{
	struct worker *worker = user;
	counter_add(&worker->counters, COUNTER_held, (uint64_t)-1);
	egress_forward(worker, frame);
}

static void send_reject(struct worker *worker, const struct packet *packet, bool to_sender)
{
	uint8_t bytes[MAX_REJECT_BYTES];
	size_t len = reject_build(packet, to_sender, bytes);
	struct rte_mbuf *frame =
		len ? frame_create(worker->team->config.pool, (struct span){ bytes, len }) : NULL;
	if (!frame) {
		COUNT(&worker->counters, rejects_lost);
		return;
	}
	frame_notes(frame)->is_reply = true;
	unsigned port = packet_port_index(packet);
	frame_notes(frame)->way_out =
		(uint8_t)(to_sender ? port : port_peer(port, worker->team->config.port_count));
	egress_forward(worker, frame);
}

void egress_reject(struct worker *worker, const struct packet *packet)
{
	if (!worker->is_inline || worker->team->on_capture || !worker->team->config.ports[0]->tx_queues)
		return;
	if (packet->flags & PACKET_REJECT)
		send_reject(worker, packet, true);
	if (packet->flags & PACKET_REJECT_PEER)
		send_reject(worker, packet, false);
}

void egress_flush(struct worker *worker)
{
	for (unsigned i = 0; i < worker->team->config.port_count; i++)
		if (worker->to_port[i].count)
			flush_to_port(worker, i);
	for (unsigned i = 0; i < worker->team->size; i++)
		if (worker->to_worker[i].count)
			flush_to_worker(worker, i);
	for (unsigned i = 0; i < worker->team->config.port_count; i++) {
		struct port *port = worker->team->config.ports[i];
		if (port->ops->flush)
			port->ops->flush(port, worker->index);
	}
}
