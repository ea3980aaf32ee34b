/* Chooses the driver for a live port. */
#pragma once

#include "port/port.h"

/* `name` is a PCI address, a kernel interface, a DPDK virtual device or NFQUEUE_PORT_NAME. */
struct port *port_open(const char *name, const struct port_config *config, struct error *error);
