#define ALLOW_EXPERIMENTAL_API /* in DPDK 22.11 */

#include "port/hairpin.h"

#include <rte_ethdev.h>

bool hairpin_is_offered(uint16_t id)
{
	struct rte_eth_hairpin_cap capability;
	return rte_eth_dev_hairpin_capability_get(id, &capability) == 0 && capability.max_nb_queues;
}

bool hairpin_set_up(uint16_t id, uint16_t peer_id, uint16_t rx_queue, uint16_t tx_queue)
{
	enum { DRIVERS_CHOICE = 0 /* of descriptors */ };
	/* Between two ports, the queues can be bound only once both have started. */
	struct rte_eth_hairpin_conf setup = {
		.peer_count = 1, .manual_bind = 1, .tx_explicit = 1, .peers = { { peer_id, tx_queue } }
	};
	if (rte_eth_rx_hairpin_queue_setup(id, rx_queue, DRIVERS_CHOICE, &setup) != 0)
		return false;
	setup.peers[0].queue = rx_queue;
	return rte_eth_tx_hairpin_queue_setup(id, tx_queue, DRIVERS_CHOICE, &setup) == 0;
}
