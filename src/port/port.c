#include <net/if.h>
#include <rte_pci.h>
#include <time.h>

#include "port/drivers.h"

enum { MICROSECONDS = 1000000, NANOSECONDS_IN_US = 1000 };

bool port_is_pci(const char *name)
{
	char address[PCI_PRI_STR_SIZE + 1];
	snprintf(address, sizeof address, "%.*s", (int)strcspn(name, ","), name);
	struct rte_pci_addr parsed;
	return rte_pci_addr_parse(address, &parsed) == 0;
}

struct port *port_open(const char *name, const struct port_config *config, struct error *error)
{
	struct port *port = NULL;
	if (if_nametoindex(name) && !strchr(name, ':'))
		port = interface_open(name, config, error);
	else if (port_is_pci(name) || strncmp(name, "net_", strlen("net_")) == 0)
		port = device_open(name, config, error);
	else
		error_set(error,
			  "it is not a kernel interface, a PCI address or a DPDK device such as net_tap0");
	if (!port)
		error_prefix(error, "port %s: ", name);
	return port;
}

uint64_t port_clock_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * MICROSECONDS + (uint64_t)now.tv_nsec / NANOSECONDS_IN_US;
}
