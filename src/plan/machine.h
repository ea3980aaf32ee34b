/* The machine that a plan is for: this one, as sysfs shows it, or one that the `plan` settings describe. */
#pragma once

#include <sched.h>

#include "control/config/options.h"
#include "port/pair.h"
#include "port/sysfs.h"

struct machine {
	bool is_described;
	/* One for each physical core on the NIC's NUMA node. The first is left to logs, control and the
	 * kernel. */
	unsigned cpus[CPU_SETSIZE], cpu_count;
	long numa_node; /* or -1 */
	uint64_t memory;
	double core_speed; /* 1 for this machine's */
	struct {
		char addresses[MAX_PORTS][sizeof "00000000:00:00.0"]; /* of those that were named */
		unsigned named, ports, queues;
		double gbit; /* each; 0 if unknown */
		struct fact driver;
	} nic;
};

bool machine_read(struct machine *machine, const struct options *options, struct error *error);
/* Whether its card can forward or drop a flow by itself. */
bool machine_can_offload(const struct machine *machine);
