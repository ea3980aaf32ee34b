/*
 * The Pigasus card as a passive port. Workers share out its rings. A ring has frames of any flow, so they
 * then spread the frames among themselves, as for any port that cannot.
 */
#include <inttypes.h>

#include "base/heap.h"
#include "base/log.h"
#include "offload/offload.h"
#include "offload/pigasus.h"
#include "port/link.h"
#include "port/port.h"

struct pigasus_port {
	struct port port;
	struct rte_mempool *pool;
	struct pigasus_device device;
	struct pigasus_hints hints;
	unsigned last_ring[MAX_PIGASUS_RINGS]; /* by queue */
};

static struct pigasus_port *pigasus_of(struct port *port)
{
	return CONTAINER_OF(port, struct pigasus_port, port);
}

static unsigned read_ring(struct pigasus_port *pigasus, struct pigasus_ring *ring, struct rte_mbuf **frames,
			  unsigned most)
{
	struct pigasus_record record;
	uint32_t start = ring->head;
	unsigned count = 0;
	for (uint32_t head = start; count < most && pigasus_ring_read(ring, &record); head = ring->head) {
		struct rte_mbuf *frame =
			frame_create(pigasus->pool, (struct span){ record.frame, record.header.frame_len });
		if (!frame) {
			ring->head = head; /* it stays in the ring until the pool has room */
			break;
		}
		struct frame_notes *notes = frame_notes(frame);
		notes->time_us = count ? frame_notes(frames[0])->time_us : port_clock_us();
		notes->wire_len = frame->pkt_len;
		notes->format = FORMAT_ETHERNET;
		notes->is_from_server = pigasus_is_from_server(&pigasus->hints, &record);
		frames[count++] = frame;
	}
	if (ring->head != start)
		pigasus_ring_release(ring);
	return count;
}

/* One full ring stalls the whole card, so a queue's rings take turns. */
static unsigned receive(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned most)
{
	struct pigasus_port *pigasus = pigasus_of(port);
	unsigned *ring = &pigasus->last_ring[queue], count = 0;
	for (unsigned tried = queue; tried < pigasus->device.ring_count && !count; tried += port->rx_queues) {
		*ring = *ring + port->rx_queues < pigasus->device.ring_count ? *ring + port->rx_queues
									     : queue;
		count = read_ring(pigasus, &pigasus->device.rings[*ring], frames, most);
	}
	return count;
}

/* The card waits when a ring is full, so a backlog is no reason to shed flows. */
static int backlog(struct port *port, unsigned queue)
{
	return 0;
}

static uint64_t missed(struct port *port)
{
	const struct pigasus_device *device = &pigasus_of(port)->device;
	uint64_t rejected = 0;
	for (unsigned i = 0; i < device->ring_count; i++)
		rejected += device->rings[i].rejected;
	return rejected;
}

static bool close_port(struct port *port)
{
	if (missed(port))
		log_line("the Pigasus card wrote %" PRIu64
			 " malformed records; does offload.pigasus.ring-flits "
			 "have the size that was set over JTAG?",
			 missed(port));
	pigasus_device_close(&pigasus_of(port)->device);
	free(pigasus_of(port));
	return true;
}

struct port *pigasus_open(const struct port_config *config, const struct rule_list *rules,
			  struct error *error)
{
	static const struct port_ops ops = {
		.receive = receive, .backlog = backlog, .missed = missed, .close = close_port
	};
	const struct settings *settings = config->settings;
	struct pigasus_port *pigasus = heap_zalloc(1, sizeof *pigasus);
	pigasus->pool = config->pool;
	pigasus->port =
		(struct port){ .ops = &ops,
			       .driver = PIGASUS_PORT_NAME,
			       .rx_queues = (unsigned)min_u64(config->rx_queues, settings->pigasus_rings),
			       .descriptor = -1,
			       .is_kernel = *settings->pigasus_model,
			       .is_sparse = true };
	for (unsigned queue = 0; queue < pigasus->port.rx_queues; queue++)
		pigasus->last_ring[queue] = queue;
	bool has_hints = rules && *settings->pigasus_rule_list;
	if (pigasus_device_open(&pigasus->device, settings, error) &&
	    (!has_hints || pigasus_hints_load(&pigasus->hints, settings->pigasus_rule_list, rules, error)))
		return &pigasus->port;
	close_port(&pigasus->port);
	return NULL;
}
