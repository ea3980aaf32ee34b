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

bool port_is_interface(const char *name)
{
	return if_nametoindex(name) && !strchr(name, ':');
}

bool port_is_virtual(const char *name)
{
	return strncmp(name, "net_", strlen("net_")) == 0;
}

struct port *port_open(const char *name, const struct port_config *config, struct error *error)
{
	struct port *port = NULL;
	if (port_is_interface(name))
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

bool port_has_link(struct port *port)
{
	if (port->interface)
		return interface_examine(port->interface).has_link;
	return !port->ops->has_link || port->ops->has_link(port);
}

bool port_set_link(struct port *port, bool up)
{
	if (port->interface)
		return interface_set_up(port->interface, up);
	return port->ops->set_link && port->ops->set_link(port, up);
}

uint64_t port_clock_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * MICROSECONDS + (uint64_t)now.tv_nsec / NANOSECONDS_IN_US;
}
