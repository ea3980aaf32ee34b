/* A whole run, on the main lcore: sets everything up, watches over the workers, and reports. */
#pragma once

#include "control/links.h"
#include "control/options.h"
#include "control/reload.h"
#include "worker/team.h"

struct run {
	const struct options *options;
	struct filter *filter;
	struct ruleset *ruleset;
	struct policy *policy; /* or NULL */
	struct team_config team;
	struct port_claims claims;
	int signals; /* a signalfd */
	bool has_runtime, has_pid_file;
	bool starts_open; /* with no rules, which then come as a reload does */

	/* While traffic runs. */
	struct team *workers;
	double started_s;
	struct counters counters; /* the main thread's own */
	struct reload *reload;	  /* NULL for a capture */
	struct links links;
};

/* Starts DPDK and makes the pool. Call run_fini() even if it fails. */
bool run_init(struct run *run, const struct options *options, struct error *error);
/* Opens the capture or the ports that the options name. */
bool run_open_ports(struct run *run, struct error *error);
/* Takes a port of the caller's own making instead. False if it is NULL. */
bool run_add_port(struct run *run, struct port *port);
bool run_load_rules(struct run *run, struct error *error);
/* Runs until the traffic ends or a signal comes, closes the ports, and prints the summary. */
bool run_traffic(struct run *run, struct error *error);
void run_fini(struct run *run);

/* While traffic runs. */
void run_stop(struct run *run);
double run_seconds(const struct run *run);
/* Every thread's. Any thread may ask. */
void run_add_counters(const struct run *run, struct counters *sum);
