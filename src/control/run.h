/* A whole run, on the main lcore: sets everything up, watches over the workers, and reports. */
#pragma once

#include "control/options.h"
#include "control/summary.h"
#include "weir/team.h"

struct run {
	const struct options *options;
	struct filter *filter;
	struct ruleset *ruleset;
	struct team_config team;
	int signals; /* a signalfd */
	bool has_runtime, has_pid_file;
};

/* Starts DPDK and makes the pool. Call run_fini() even if it fails. */
bool run_init(struct run *run, const struct options *options, struct error *error);
/* Opens the capture or the ports that the options name. A caller may put its own in `team` instead. */
bool run_open_ports(struct run *run, struct error *error);
bool run_load_rules(struct run *run, struct error *error);
/* Runs until the traffic ends or a signal comes, and closes the ports. The caller frees `summary->workers`.
 */
bool run_traffic(struct run *run, struct summary *summary, struct error *error);
void run_fini(struct run *run);
