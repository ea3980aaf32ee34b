#include "port/name.h"

#include <net/if.h>
#include <rte_pci.h>
#include <string.h>

#include "port/nfqueue/numbers.h"

bool port_is_pci(const char *name)
{
	char address[PCI_PRI_STR_SIZE + 1];
	snprintf(address, sizeof address, "%.*s", (int)strcspn(name, ","), name);
	struct rte_pci_addr parsed;
	return rte_pci_addr_parse(address, &parsed) == 0;
}

bool port_is_interface(const char *name)
{
	return if_nametoindex(name) && !strchr(name, ':') && !port_is_nfqueue(name);
}

bool port_is_nfqueue(const char *name)
{
	return strcmp(name, NFQUEUE_PORT_NAME) == 0;
}

bool port_is_virtual(const char *name)
{
	return strncmp(name, "net_", strlen("net_")) == 0;
}
