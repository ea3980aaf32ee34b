#include "port/nfqueue/nfqueue.h"

#include <unistd.h>

#include "base/heap.h"
#include "port/link.h"
#include "port/nfqueue/numbers.h"
#include "port/nfqueue/rejects.h"
#include "port/nfqueue/table.h"
#include "port/nfqueue/verdicts.h"

struct nfqueue {
	struct port port;
	const struct settings *settings;
	struct rte_mempool *pool;
	struct queue_numbers numbers;
	int sockets[MAX_WORKERS];
	struct channel *channels[MAX_WORKERS];
	struct verdicts *verdicts; /* by worker */
	struct rejects rejects;
	int table;
	_Atomic uint64_t too_long;
};

static struct nfqueue *nfqueue_of(struct port *port)
{
	return CONTAINER_OF(port, struct nfqueue, port);
}

static struct queue_ticket ticket_for(const struct nfqueue *nfqueue, unsigned queue, uint32_t id,
				      uint32_t mark)
{
	return (struct queue_ticket){ nfqueue->sockets[queue], nfqueue->numbers.all[queue], id, mark };
}

static struct queue_ticket ticket_of(const struct nfqueue *nfqueue, struct rte_mbuf *frame)
{
	const struct frame_notes *notes = frame_notes(frame);
	return ticket_for(nfqueue, notes->queued.queue, notes->queued.id, notes->queued.mark);
}

static bool has_repeat_mark(const struct settings *settings, uint32_t mark)
{
	return settings->nfq_mode == NFQ_REPEAT &&
	       !((mark ^ settings->nfq_repeat_mark) & settings->nfq_repeat_mask);
}

/* Gives their verdict to the packets that are not for the workers to see. */
static bool settle_early(struct nfqueue *nfqueue, unsigned queue, const struct queued_packet *packet)
{
	struct verdicts *verdicts = &nfqueue->verdicts[queue];
	const struct queue_ticket ticket = ticket_for(nfqueue, queue, packet->id, packet->mark);
	if (has_repeat_mark(nfqueue->settings, packet->mark)) {
		/* The firewall has queued it again, and would do so for ever. */
		verdicts_accept(verdicts, ticket);
	} else if (packet->is_cut) {
		/* Its end cannot be inspected. TCP sends it again in smaller pieces. */
		nfqueue->too_long++;
		verdicts_drop(verdicts, ticket);
	} else if (rejects_recognise(&nfqueue->rejects, packet->bytes)) {
		verdicts_pass(verdicts, ticket, (struct span){ 0 });
	} else {
		return false;
	}
	return true;
}

static unsigned receive(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned most)
{
	struct nfqueue *nfqueue = nfqueue_of(port);
	struct channel *channel = nfqueue->channels[queue];
	channel_fill(channel, most);
	const uint64_t now_us = port_clock_us();
	const uint8_t format = (uint8_t)link_format_of(LINK_RAW);
	unsigned count = 0;
	for (const struct queued_packet *packet; count < most && (packet = channel_peek(channel));
	     channel_pop(channel)) {
		if (settle_early(nfqueue, queue, packet))
			continue;
		struct rte_mbuf *frame = frame_create(nfqueue->pool, packet->bytes);
		if (!frame) /* it waits until buffers come back */
			break;
		struct frame_notes *notes = frame_notes(frame);
		notes->time_us = now_us;
		notes->wire_len = frame->pkt_len;
		notes->format = format;
		notes->queued.id = packet->id;
		notes->queued.mark = packet->mark;
		notes->queued.queue = (uint8_t)queue;
		frame->ol_flags = packet->has_pending_checksum ? FRAME_CHECKSUM_PENDING : 0;
		frames[count++] = frame;
	}
	return count;
}

static NEVER_INLINE void pass_rewritten(struct verdicts *verdicts, struct queue_ticket ticket,
					struct rte_mbuf *frame)
{
	uint8_t scratch[UINT16_MAX];
	verdicts_pass(verdicts, ticket, (struct span){ frame_bytes(frame, scratch), frame->pkt_len });
}

static bool send_frame(struct nfqueue *nfqueue, struct verdicts *verdicts, struct rte_mbuf *frame)
{
	const struct frame_notes *notes = frame_notes(frame);
	if (notes->is_reply) {
		/* A reset must not overtake the packets that were accepted before it. */
		verdicts_flush(verdicts);
		return rejects_send(&nfqueue->rejects,
				    (struct span){ rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len });
	}
	if (notes->is_rewritten)
		pass_rewritten(verdicts, ticket_of(nfqueue, frame), frame);
	else
		verdicts_pass(verdicts, ticket_of(nfqueue, frame), (struct span){ 0 });
	return true;
}

static unsigned send_frames(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned count)
{
	struct nfqueue *nfqueue = nfqueue_of(port);
	unsigned sent = 0;
	while (sent < count && send_frame(nfqueue, &nfqueue->verdicts[queue], frames[sent]))
		frame_free(frames[sent++]);
	return sent;
}

static void discard(struct port *port, unsigned queue, struct rte_mbuf *frame)
{
	struct nfqueue *nfqueue = nfqueue_of(port);
	verdicts_drop(&nfqueue->verdicts[queue], ticket_of(nfqueue, frame));
}

static void flush(struct port *port, unsigned queue)
{
	verdicts_flush(&nfqueue_of(port)->verdicts[queue]);
}

static int backlog(struct port *port, unsigned queue)
{
	return channel_backlog(nfqueue_of(port)->channels[queue]);
}

static uint64_t missed(struct port *port)
{
	const struct nfqueue *nfqueue = nfqueue_of(port);
	uint64_t total = nfqueue->too_long, lost = 0;
	for (unsigned i = 0; i < port->rx_queues; i++)
		if (queue_table_find(nfqueue->table, nfqueue->numbers.all[i], &lost))
			total += lost;
	return total;
}

static bool close_port(struct port *port)
{
	struct nfqueue *nfqueue = nfqueue_of(port);
	for (unsigned i = 0; i < port->rx_queues; i++) {
		/* The socket may live on in the weir that takes over, which would never hear of these. */
		struct channel *channel = nfqueue->channels[i];
		for (const struct queued_packet *packet; (packet = channel_peek(channel));
		     channel_pop(channel))
			verdicts_drop(nfqueue->verdicts, ticket_for(nfqueue, i, packet->id, packet->mark));
		verdicts_flush(nfqueue->verdicts);
		channel_destroy(channel);
	}
	rejects_fini(&nfqueue->rejects);
	if (nfqueue->table >= 0)
		close(nfqueue->table);
	free(nfqueue->verdicts);
	free(nfqueue);
	return true;
}

static bool take_queues(struct nfqueue *nfqueue, const struct port_config *config, struct error *error)
{
	if (!queue_numbers_parse(config->settings->nfq_queues, &nfqueue->numbers, error))
		return false;
	for (unsigned i = 0; i < nfqueue->numbers.count; i++) {
		nfqueue->sockets[i] =
			config->inherited ? dup(config->inherited[i])
					  : channel_bind(nfqueue->numbers.all[i], config->settings, error);
		if (nfqueue->sockets[i] < 0)
			return config->inherited && error_set(error, "cannot take over a queue: %m");
		nfqueue->channels[nfqueue->port.rx_queues++] = channel_create(nfqueue->sockets[i]);
	}
	/* It appears only once the kernel has loaded its module. */
	nfqueue->table = queue_table_open();
	return true;
}

struct port *nfqueue_open(const struct port_config *config, struct error *error)
{
	static const struct port_ops ops = { .receive = receive,
					     .send = send_frames,
					     .discard = discard,
					     .flush = flush,
					     .backlog = backlog,
					     .missed = missed,
					     .close = close_port };
	struct nfqueue *nfqueue = heap_zalloc(1, sizeof *nfqueue);
	nfqueue->port = (struct port){ .ops = &ops,
				       .driver = "netfilter",
				       .tx_queues = config->tx_queues,
				       .descriptor = -1,
				       .queue_sockets = nfqueue->sockets,
				       .is_kernel = true,
				       .is_shareable = true };
	nfqueue->settings = config->settings;
	nfqueue->pool = config->pool;
	nfqueue->table = -1;
	nfqueue->verdicts = heap_zalloc(config->tx_queues, sizeof *nfqueue->verdicts);
	for (unsigned i = 0; i < config->tx_queues; i++)
		nfqueue->verdicts[i].settings = config->settings;
	if (rejects_init(&nfqueue->rejects, error) && take_queues(nfqueue, config, error))
		return &nfqueue->port;
	close_port(&nfqueue->port);
	return NULL;
}
