/* A port that a DPDK driver serves: a NIC or a virtual device. */
#pragma once

#include "port/port.h"

/* By its PCI address or --vdev string. */
struct port *device_open(const char *arguments, const struct port_config *config, struct error *error);
