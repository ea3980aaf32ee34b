#include "port/sysfs.h"

#include <rte_pci.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct fact fact_at(const struct place *place, const char *name)
{
	struct fact fact = { "" };
	char path[PATH_MAX], target[sizeof fact.text] = "";
	snprintf(path, sizeof path, "%s/%s", place->path, name);
	if (readlink(path, target, sizeof target - 1) > 0) {
		snprintf(fact.text, sizeof fact.text, "%s", basename(target));
		return fact;
	}
	FILE *file = fopen(path, "re");
	if (!file)
		return fact;
	if (fgets(fact.text, sizeof fact.text, file))
		fact.text[strcspn(fact.text, "\n")] = '\0';
	fclose(file);
	return fact;
}

long number_at(const struct place *place, const char *name, long otherwise)
{
	struct fact fact = fact_at(place, name);
	return *fact.text ? strtol(fact.text, NULL, 0) : otherwise;
}

struct place pci_place(const char *sysfs, const char *port)
{
	char address[PCI_PRI_STR_SIZE + 1];
	struct rte_pci_addr parsed;
	snprintf(address, sizeof address, "%.*s", (int)strcspn(port, ","), port);
	rte_pci_addr_parse(address, &parsed);
	rte_pci_device_name(&parsed, address, sizeof address);
	struct place device;
	snprintf(device.path, sizeof device.path, "%s/bus/pci/devices/%s", sysfs, address);
	return device;
}
