/* Whether the machine is ready for these ports, with the command that mends each fault. */
#pragma once

#include <stdio.h>

#include "base/settings.h"

struct preflight {
	const struct settings *settings;
	const char *sysfs; /* where it is mounted */
	unsigned frames;   /* that the pool will hold */
	FILE *out;
	const char *plugins; /* the folder of DPDK's drivers */
	unsigned faults;
};

/* At most MAX_PORTS ports, as -i names them. */
void preflight_run(struct preflight *check, const char *const *ports, size_t count);
/* Starts and stops DPDK, which a process can do only once. */
void preflight_runtime(struct preflight *check);
