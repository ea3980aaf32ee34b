/* What a run consists of, for the parts of control/ that watch or change it. run.c sets it up. */
#pragma once

#include <jansson.h>

#include "control/config/options.h"
#include "control/links.h"
#include "control/upgrade/state.h"
#include "port/claim.h"
#include "verdict/blocks.h"
#include "worker/team.h"

struct reload;

struct run {
	const struct options *options;
	struct filter *filter;
	struct ruleset *ruleset;
	struct candidate *candidate; /* that is being tried, or NULL */
	struct policy *policy;	     /* or NULL */
	struct log_options *log_options;
	const struct settings *log_settings; /* as of the last reload that changed the logs */
	struct exemptions *exemptions;	     /* or NULL */
	struct team_config team;
	struct port_claims claims;
	int signals; /* a signalfd */
	int daemon;  /* with -D, what daemon_start() gave */
	bool has_runtime, has_pid_file;
	bool starts_open; /* with no rules, which then come as a reload does */

	/* While traffic runs. */
	struct team *workers;
	bool is_stopping;
	double started_s;
	struct counters counters; /* the main thread's own */
	struct reload *reload;	  /* NULL for a capture */
	struct links links;
	struct sid_drops drops_by_sid[MAX_COUNTED_SIDS + 1]; /* as metrics last showed them */

	json_t *trial_report, *why_answer; /* at the end of a capture; each may be NULL */

	struct span state; /* of the last weir, until the workers have taken it */
	struct handover handover;
	struct takeover takeover;
};

/* While traffic runs. */
void run_start_clock(struct run *run);
double run_seconds(const struct run *run);
void run_stop(struct run *run);
/* Once the workers and the cards have stopped. False if a port failed on the way. */
bool run_close_ports(struct run *run, struct counters *total);
/* Every thread's. Any thread may ask. */
void run_add_counters(const struct run *run, struct counters *sum);
