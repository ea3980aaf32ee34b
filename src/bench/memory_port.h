/*
 * A NIC in memory. It sorts a capture into queues as receive-side scaling would, and plays it for some laps,
 * with new addresses on each. Copying a frame into its mbuf stands in for DMA, and costs the worker time.
 */
#pragma once

#include "bench/meter.h"
#include "bench/playback.h"
#include "port/port.h"

struct port *memory_port_open(const struct playback *playback, const struct port_config *config,
			      struct error *error);
/* Call before each playing. Borrows a meter for each queue. */
void memory_port_rewind(struct port *port, struct meter *meters, bool steady_only);
/* Of a frame that it has given. */
const struct stamps *memory_port_stamps(struct port *port, struct rte_mbuf *frame);
