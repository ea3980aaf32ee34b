/* The main lcore's end of the SmartNIC shim. */
#pragma once

#include <stdio.h>

#include "offload/offload.h"

struct offload;
struct flow_calls;

struct offload_config {
	const struct settings *settings;
	struct port *const *ports; /* pairs run inline, one is passive */
	const char *const *port_names;
	unsigned port_count, workers;
	bool has_bpf_filter;
	const struct flow_calls *calls; /* NULL for DPDK's own */
	uint64_t (*clock_us)(void);	/* NULL for that of live ports */
};

/*
 * Probes started ports, and prints one line on what it found. Leaves `*offload` NULL if no card is used,
 * which is an error only if `offload.backend` names one.
 */
bool offload_start(const struct offload_config *config, FILE *out, struct offload **offload,
		   struct error *error);
/* These four take NULL too. Only that worker may use its lane. */
struct offload_lane *offload_lane(struct offload *offload, unsigned worker);
/* Withdraws every rule, and enters the drop filters. Call it at start, and once workers follow new rules. */
void offload_reset(struct offload *offload, const struct offload_plan *plan);
void offload_add_counters(const struct offload *offload, struct counters *sum);
/* After the workers have finished, and before the ports close. */
void offload_stop(struct offload *offload);

/* For --probe-offload: all that each port can do. */
void offload_print_probe(const struct offload_config *config, FILE *out);
