/*
 * The Linux firewall's queues, as one port. A packet stays in the kernel while weir looks at a copy, so to
 * send a frame is to accept its packet, and to discard it is to drop it.
 */
#pragma once

#include "port/port.h"

/* The queues of `nfq.queues`, which must not outnumber the workers. */
struct port *nfqueue_open(const struct port_config *config, struct error *error);
