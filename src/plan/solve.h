/* There are at most 128 placements, so each is simply tried. */
#pragma once

#include "plan/machine.h"
#include "plan/measure.h"

struct problem {
	const struct options *options;
	double gbit; /* both directions together */
	struct sample sample;
	struct measured measured;
	struct machine machine;
};

enum bottleneck { BOTTLENECK_NONE, BOTTLENECK_NIC, BOTTLENECK_CORES, BOTTLENECK_MEMORY };

struct placement {
	unsigned workers, overflow_workers, queues;
	bool spreads_by_ports;
	double gbit;		/* at which the busiest worker is full */
	double busiest_share;	/* of the inspection */
	uint64_t flows, memory; /* each worker's */
	uint64_t hugepage_mib, total_memory;
	enum bottleneck bottleneck;
};

/* The cheapest that takes `gbit` and the headroom. If there is none, the fastest, with its bottleneck. */
bool solve(const struct problem *problem, double gbit, struct placement *placement);

/* What one of so many workers inspects, and what a worker hands on to others, in Gbit/s. */
double solve_worker_gbit(const struct problem *problem, unsigned workers);
double solve_hand_over_gbit(const struct problem *problem);
double solve_with_headroom(const struct problem *problem, double amount);
