/* Which of DPDK's NIC drivers are installed. Each plugin describes itself in JSON, as dpdk-pmdinfo.py reads
 * it. */
#pragma once

#include <stdbool.h>

struct pci_id {
	long vendor, device;
};

/* `folder` holds the plugins. */
bool plugins_drive_nic(const char *folder, struct pci_id id);
/* `name` is as -i takes it, such as net_memif0,role=server. */
bool plugins_drive_virtual(const char *folder, const char *name);
