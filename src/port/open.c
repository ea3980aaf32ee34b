#include "port/open.h"

#include <net/ethernet.h>
#include <net/if.h>
#include <rte_eal.h>

#include "base/log.h"
#include "port/device.h"
#include "port/interface.h"
#include "port/name.h"
#include "port/nfqueue/nfqueue.h"
#include "port/packet_socket.h"

enum { DRIVER_AUTO, DRIVER_AF_XDP, DRIVER_PCAP };

/* Why AF_XDP would lose or alter frames here, or NULL. */
static const char *af_xdp_obstacle(const struct interface *interface)
{
	if (!interface->is_ethernet)
		return "it is not Ethernet";
	if (interface->mtu > ETHERMTU)
		return "its MTU is above 1500";
	if (interface->rx_queues > 1)
		return "it has several receive queues (ethtool -L)";
	return interface->strips_vlans ? "it strips VLAN tags (ethtool -K rxvlan off)" : NULL;
}

static struct port *af_xdp_open(const char *name, const struct port_config *config, struct error *error)
{
	/* Without hugepages a buffer may straddle two pages, and a NIC in zero-copy mode would lose its
	 * frame. */
	char arguments[sizeof "net_af_xdp4294967295,iface=,force_copy=1" + IFNAMSIZ];
	snprintf(arguments, sizeof arguments, "net_af_xdp%u,iface=%s%s", if_nametoindex(name), name,
		 rte_eal_has_hugepages() ? "" : ",force_copy=1");
	return device_open(arguments, config, error);
}

/* Through whichever driver keeps frames whole. DPDK's af_packet merges and cuts them. */
static struct port *interface_open(const char *name, const struct port_config *config, struct error *error)
{
	struct interface interface = interface_examine(name);
	if (!interface.is_up) {
		error_set(error, "it is down; try `ip link set %s up`", name);
		return NULL;
	}
	/* AF_XDP takes frames away from the kernel, which a passive sensor must not do. */
	const char *obstacle = config->tx_queues ? af_xdp_obstacle(&interface) : "the run is passive";
	unsigned driver = config->settings->port_kernel_driver;
	if (driver == DRIVER_AF_XDP && obstacle) {
		error_set(error, "AF_XDP does not fit, because %s", obstacle);
		return NULL;
	}
	if (driver != DRIVER_PCAP && !obstacle) {
		struct port *port = af_xdp_open(name, config, error);
		if (port || driver == DRIVER_AF_XDP)
			return port;
		log_line("port %s: using libpcap, because AF_XDP failed: %s", name, error->text);
	}
	if (config->tx_queues && interface.merges_frames)
		log_line("port %s merges frames, which then cannot be forwarded; try `ethtool -K %s gro off "
			 "lro off`",
			 name, name);
	return packet_socket_open(name, interface.mtu, config, error);
}

struct port *port_open(const char *name, const struct port_config *config, struct error *error)
{
	struct port *port = NULL;
	if (port_is_nfqueue(name))
		port = nfqueue_open(config, error);
	else if (port_is_interface(name))
		port = interface_open(name, config, error);
	else if (port_is_pci(name) || port_is_virtual(name))
		port = device_open(name, config, error);
	else
		error_set(error,
			  "it is not a kernel interface, a PCI address or a DPDK device such as net_tap0");
	if (!port)
		error_prefix(error, "port %s: ", name);
	else if (port_is_interface(name))
		port->interface = name;
	return port;
}
