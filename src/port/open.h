/* Chooses the driver for a live port. */
#pragma once

#include "port/port.h"

/* `name` is a PCI address, a kernel interface or a DPDK virtual device. */
struct port *port_open(const char *name, const struct port_config *config, struct error *error);
