/* The kinds of live port, behind port_open(). */
#pragma once

#include "weir/port.h"

bool port_is_pci(const char *name);

/* Any DPDK device, by its PCI address or --vdev string. */
struct port *device_open(const char *arguments, const struct port_config *config, struct error *error);
/* A kernel interface, through whichever driver keeps its frames whole. */
struct port *interface_open(const char *name, const struct port_config *config, struct error *error);
/* A kernel interface, through libpcap. */
struct port *packet_socket_open(const char *name, unsigned mtu, const struct port_config *config,
				struct error *error);
