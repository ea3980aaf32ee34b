#include "port/interface.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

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
