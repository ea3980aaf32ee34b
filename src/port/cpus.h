/* Sets of CPUs, and which of them the workers get. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdio.h>

/* A list as Linux writes it, such as "0-3,8". */
bool cpus_parse(const char *text, cpu_set_t *cpus);
/* Leaves in `cpus` those on the port's NUMA node, unless none are or it has no node. */
void cpus_keep_near(const char *port, cpu_set_t *cpus);

struct cpu_plan {
	cpu_set_t main, workers;
	unsigned worker_count;
	bool pin; /* each worker to its own CPU; ignored if there are too few */
};

/* Writes the plan as EAL's --lcores takes it. Pinned workers get the highest CPUs, and the main lcore avoids
 * them. */
void cpus_print_lcores(FILE *out, const struct cpu_plan *plan);
