/* The kinds of live port, behind port_open(). */
#pragma once

#include "weir/port.h"

bool port_is_pci(const char *name);
bool port_is_interface(const char *name);
bool port_is_virtual(const char *name);

/* The memory that DPDK needs with a pool of this size. */
unsigned runtime_mebibytes(unsigned frames);

/* What the kernel says of an interface. */
struct interface {
	unsigned mtu, rx_queues;
	bool is_up, has_link, has_address, is_ethernet, strips_vlans, merges_frames;
};

struct interface interface_examine(const char *name);
bool interface_set_up(const char *name, bool up);

/* Any DPDK device, by its PCI address or --vdev string. */
struct port *device_open(const char *arguments, const struct port_config *config, struct error *error);
/* A kernel interface, through whichever driver keeps its frames whole. */
struct port *interface_open(const char *name, const struct port_config *config, struct error *error);
/* A kernel interface, through libpcap. */
struct port *packet_socket_open(const char *name, unsigned mtu, const struct port_config *config,
				struct error *error);
