/*
 * A kernel interface through libpcap. DPDK's own wrapper is not used: it lets the kernel gather frames for
 * milliseconds, and offers no descriptor to sleep on.
 */
#include "port/packet_socket.h"

#include <pcap/pcap.h>
#include <sys/socket.h>

#include "base/heap.h"
#include "port/link.h"

enum { MAX_LINK_HEADER_BYTES = 64, PASSIVE_DELAY_MS = 10, PASSIVE_BUFFER_BYTES = 32 * MIB };

struct packet_socket {
	struct port port;
	struct rte_mempool *pool;
	pcap_t *pcap;
	uint8_t format;
	_Atomic uint64_t no_buffer;
};

static struct packet_socket *socket_of(struct port *port)
{
	return CONTAINER_OF(port, struct packet_socket, port);
}

static unsigned receive(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned most)
{
	struct packet_socket *socket = socket_of(port);
	uint64_t now_us = port_clock_us();
	struct pcap_pkthdr *header;
	const uint8_t *bytes;
	unsigned count = 0;
	while (count < most && pcap_next_ex(socket->pcap, &header, &bytes) == 1) {
		struct rte_mbuf *frame = frame_create(socket->pool, (struct span){ bytes, header->caplen });
		if (!frame) {
			socket->no_buffer++;
			break;
		}
		struct frame_notes *notes = frame_notes(frame);
		notes->time_us = now_us;
		notes->wire_len = header->len;
		notes->format = socket->format;
		frames[count++] = frame;
	}
	return count;
}

/* A system call, so any number of workers may send at once. */
static bool send_frame(const struct port *port, struct rte_mbuf *frame)
{
	if (frame_notes(frame)->wire_len > frame->pkt_len)
		return false;
	struct iovec pieces[MAX_FRAME_SEGMENTS];
	struct msghdr message = { .msg_iov = pieces };
	for (; frame; frame = frame->next)
		pieces[message.msg_iovlen++] =
			(struct iovec){ rte_pktmbuf_mtod(frame, void *), frame->data_len };
	return sendmsg(port->descriptor, &message, 0) >= 0;
}

static unsigned send_frames(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned count)
{
	unsigned sent = 0;
	while (sent < count && send_frame(port, frames[sent]))
		frame_free(frames[sent++]);
	return sent;
}

static uint64_t missed(struct port *port)
{
	struct pcap_stat statistics = { 0 };
	pcap_stats(socket_of(port)->pcap, &statistics);
	return statistics.ps_drop + socket_of(port)->no_buffer;
}

static bool close_port(struct port *port)
{
	pcap_close(socket_of(port)->pcap);
	free(socket_of(port));
	return true;
}

static bool activate(pcap_t *pcap, unsigned mtu, const struct port_config *config, struct error *error)
{
	pcap_set_promisc(pcap, true);
	if (config->tx_queues) {
		/* Each frame wakes the worker at once, at the price of a slot of the full size for each. */
		unsigned slot_bytes = mtu + MAX_LINK_HEADER_BYTES;
		pcap_set_immediate_mode(pcap, true);
		pcap_set_snaplen(pcap, (int)slot_bytes);
		pcap_set_buffer_size(pcap,
				     (int)min_u64(slot_bytes * config->settings->port_descriptors, GIB));
	} else {
		pcap_set_timeout(pcap, PASSIVE_DELAY_MS);
		pcap_set_snaplen(pcap, MAX_FRAME_BYTES);
		pcap_set_buffer_size(pcap, PASSIVE_BUFFER_BYTES);
	}
	int status = pcap_activate(pcap);
	if (status < 0)
		return error_set(error, "%s (%s)", pcap_statustostr(status), pcap_geterr(pcap));
	/* Inline, what this host sends out of one port must not be forwarded out of the other. */
	if (config->tx_queues && pcap_setdirection(pcap, PCAP_D_IN) != 0)
		return error_set(error, "%s", pcap_geterr(pcap));
	char reason[PCAP_ERRBUF_SIZE];
	if (pcap_setnonblock(pcap, true, reason) != 0)
		return error_set(error, "%s", reason);
	int format = link_format_find((unsigned)pcap_datalink(pcap));
	if (format < 0 || (config->tx_queues && format != FORMAT_ETHERNET))
		return error_set(error, "its link type, %s, is not supported here",
				 pcap_datalink_val_to_description_or_dlt(pcap_datalink(pcap)));
	return true;
}

struct port *packet_socket_open(const char *name, unsigned mtu, const struct port_config *config,
				struct error *error)
{
	static const struct port_ops ops = {
		.receive = receive, .send = send_frames, .missed = missed, .close = close_port
	};
	char reason[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = pcap_create(name, reason);
	if (!pcap) {
		error_set(error, "%s", reason);
		return NULL;
	}
	if (!activate(pcap, mtu, config, error)) {
		pcap_close(pcap);
		return NULL;
	}
	struct packet_socket *socket = heap_zalloc(1, sizeof *socket);
	*socket = (struct packet_socket){
		.port = { .ops = &ops,
			  .driver = "libpcap",
			  .rx_queues = 1,
			  .tx_queues = config->tx_queues,
			  .descriptor = pcap_get_selectable_fd(pcap),
			  .is_kernel = true,
			  .is_shareable = true },
		.pool = config->pool,
		.pcap = pcap,
		.format = (uint8_t)link_format_find((unsigned)pcap_datalink(pcap)),
	};
	return &socket->port;
}
