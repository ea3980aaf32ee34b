/* Reading what the kernel says of the machine. */
#pragma once

#include <limits.h>

/* A folder of sysfs. */
struct place {
	char path[PATH_MAX / 2];
};

/* The first line of a file, or the last part of where a link points; empty if there is neither. */
struct fact {
	char text[1024];
};

struct fact fact_at(const struct place *place, const char *name);
long number_at(const struct place *place, const char *name, long otherwise);
/* The folder of a port that is named by its PCI address, which may be short and have arguments. */
struct place pci_place(const char *sysfs, const char *port);
