/*
 * Trying a candidate rule set beside the one in force. The engine runs both as one merged set, and gives each
 * packet a second verdict that is only counted. When the rules in force are done with a flow that the
 * candidate is not, a spare engine follows it with the candidate alone.
 *
 * Only flows that begin during the trial are tried. A worker that is short of time or memory gives up all
 * that are open.
 */
#pragma once

#include "pipeline/engine.h"
#include "verdict/changes.h"

struct trial_config {
	const struct ruleset *merged, *candidate;
	struct match_shared *shared; /* the candidate's own thresholds and xbits */
};

/* For this engine, on any thread. NULL if there is no memory. */
struct trial *trial_create(const struct trial_config *config, const struct engine *engine);
void trial_destroy(struct trial *trial);
/* Between bursts, together with the rules that it is for. NULL ends it. */
void engine_set_trial(struct engine *engine, struct trial *trial, uint64_t now_us);
/* The worker is falling behind. Does nothing without a trial. */
void engine_shed_trial(struct engine *engine, uint64_t now_us);
/* Only for its own worker, or once that has finished. */
const struct trial_changes *trial_changes(const struct trial *trial);
