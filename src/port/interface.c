/* Chooses the driver for a kernel interface. DPDK's af_packet is never chosen: it merges and cuts frames. */
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "port/drivers.h"

enum { DRIVER_AUTO, DRIVER_AF_XDP, DRIVER_PCAP };

static bool ask(int socket, const char *name, unsigned long question, struct ifreq *request)
{
	snprintf(request->ifr_name, sizeof request->ifr_name, "%s", name);
	return ioctl(socket, question, request) == 0;
}

/* A question that the driver does not know leaves the answer zero. */
static void ask_ethtool(int socket, const char *name, void *command)
{
	ask(socket, name, SIOCETHTOOL, &(struct ifreq){ .ifr_data = command });
}

struct interface interface_examine(const char *name)
{
	int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ethtool_channels channels = { .cmd = ETHTOOL_GCHANNELS };
	struct ethtool_value flags = { .cmd = ETHTOOL_GFLAGS }, gro = { .cmd = ETHTOOL_GGRO };
	ask_ethtool(probe, name, &channels);
	ask_ethtool(probe, name, &flags);
	ask_ethtool(probe, name, &gro);
	struct interface found = {
		.rx_queues = channels.rx_count + channels.combined_count,
		.strips_vlans = flags.data & ETH_FLAG_RXVLAN,
		.merges_frames = gro.data || flags.data & ETH_FLAG_LRO,
	};
	struct ifreq request = { 0 };
	found.mtu = ask(probe, name, SIOCGIFMTU, &request) ? (unsigned)request.ifr_mtu : ETHERMTU;
	found.is_up = ask(probe, name, SIOCGIFFLAGS, &request) && request.ifr_flags & IFF_UP;
	found.has_link = found.is_up && request.ifr_flags & IFF_RUNNING;
	found.is_ethernet =
		ask(probe, name, SIOCGIFHWADDR, &request) && request.ifr_hwaddr.sa_family == ARPHRD_ETHER;
	found.has_address = ask(probe, name, SIOCGIFADDR, &(struct ifreq){ 0 });
	close(probe);
	return found;
}

bool interface_set_up(const char *name, bool up)
{
	int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { 0 };
	bool done = ask(probe, name, SIOCGIFFLAGS, &request);
	request.ifr_flags = (short)(up ? request.ifr_flags | IFF_UP : request.ifr_flags & ~IFF_UP);
	done = done && ask(probe, name, SIOCSIFFLAGS, &request);
	close(probe);
	return done;
}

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
	char arguments[sizeof "net_af_xdp4294967295,iface=" + IFNAMSIZ];
	snprintf(arguments, sizeof arguments, "net_af_xdp%u,iface=%s", if_nametoindex(name), name);
	return device_open(arguments, config, error);
}

struct port *interface_open(const char *name, const struct port_config *config, struct error *error)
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
