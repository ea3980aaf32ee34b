#include "bench/baseline.h"

#include <rte_launch.h>
#include <unistd.h>

enum { NAP_US = 10000 };

struct forwarding {
	struct port *port;
	atomic_uint next_queue, finished; /* these also order memory, as ThreadSanitizer cannot see DPDK do */
};

static int forward_plainly(void *argument)
{
	struct forwarding *forwarding = argument;
	struct port *port = forwarding->port;
	unsigned queue = atomic_fetch_add(&forwarding->next_queue, 1);
	struct rte_mbuf *frames[MAX_BURST];
	while (queue < port->rx_queues && !port->ended)
		port->ops->send(port, queue, frames, port->ops->receive(port, queue, frames, MAX_BURST));
	atomic_fetch_add(&forwarding->finished, 1);
	return 0;
}

void baseline_measure(struct port *port, struct meter *meters)
{
	struct forwarding forwarding = { .port = port };
	memory_port_rewind(port, meters, true);
	atomic_store(&forwarding.next_queue, 0);
	rte_eal_mp_remote_launch(forward_plainly, &forwarding, SKIP_MAIN);
	/* DPDK's wait spins, and that would be charged to the forwarding. */
	while (atomic_load(&forwarding.finished) < rte_lcore_count() - 1)
		usleep(NAP_US);
	rte_eal_mp_wait_lcore();
}
