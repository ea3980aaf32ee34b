/* A rule set that is tried beside the one in force. */
#pragma once

#include <time.h>

#include "control/run_state.h"
#include "pipeline/trial.h"

struct candidate {
	struct ruleset *rules, *merged;
	struct trial_config config;
	struct trial **trials; /* by worker */
	unsigned workers;
	char *name; /* its paths */
	time_t since;
};

/* On any thread. It borrows from `in_force`, so it must be destroyed first. */
struct candidate *candidate_load(const struct options *options, char *const *paths, size_t path_count,
				 const struct ruleset *in_force, struct error *error);
void candidate_destroy(struct candidate *candidate);

/* Has the workers try it. If that works, it is the run's. */
bool candidate_start(struct run *run, struct candidate *candidate, struct error *error);
/* Leaves the workers with `ruleset` alone. Queued events may still refer to the candidate, which it returns.
 */
struct candidate *candidate_stop(struct run *run, struct ruleset *ruleset);
