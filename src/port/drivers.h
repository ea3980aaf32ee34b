/* The kinds of live port, behind port_open(). */
#pragma once

#include <net/if.h>

#include "port/port.h"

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

/* A bridge, bond, VRF or switch, and its member: an interface, or a VLAN or the like on top of that. */
struct membership {
	char master[IFNAMSIZ], member[IFNAMSIZ]; /* empty if there is none */
};

bool interface_membership(unsigned index, struct membership *membership, struct error *error);

/* What keeps weir off a port, and the command that mends it. */
struct conflict {
	struct error cause, remedy;
};

/* For one of the ports of a run. It takes no claim. */
bool port_has_conflict(const char *const *names, size_t count, size_t index, struct conflict *conflict);

/* Any DPDK device, by its PCI address or --vdev string. */
struct port *device_open(const char *arguments, const struct port_config *config, struct error *error);
/* A kernel interface, through whichever driver keeps its frames whole. */
struct port *interface_open(const char *name, const struct port_config *config, struct error *error);
/* A kernel interface, through libpcap. */
struct port *packet_socket_open(const char *name, unsigned mtu, const struct port_config *config,
				struct error *error);
