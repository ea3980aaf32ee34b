/* What to ask of a DPDK driver, given what it says of itself and what is known of it besides. */
#pragma once

#include <rte_ethdev.h>

#include "port/port.h"

/* The largest MTU whose frames fit one buffer, with two VLAN tags. Above it, drivers leave their fastest
 * paths. */
enum { MAX_UNCHAINED_MTU = 2000 };

struct device_plan {
	struct rte_eth_conf setup; /* but for the RSS key and types */
	struct rte_eth_rxconf rx_setup;
	uint16_t rx_queues, tx_queues, rx_descriptors, tx_descriptors;
	bool counts_queue_errors; /* its `q_errors` are frames lost at a full queue, which `imissed` leaves
				     out */
};

struct device_plan device_plan(const struct rte_eth_dev_info *info, bool is_nic,
			       const struct port_config *config);
