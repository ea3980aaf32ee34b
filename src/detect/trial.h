/*
 * While a candidate rule set is tried. Its own rules have their own flowbits, xbits, counters and sink, so
 * nothing that they do reaches the rules in force. A match of a shared rule counts for both sets.
 */
#pragma once

#include "detect/detect.h"

struct detect_trial {
	bool is_on; /* for this packet */
	struct match_worker *worker;
	struct counters *counters;
	struct detect_sink *sink;
	uint64_t cycles; /* that its own rules have taken in this burst */
	uint64_t step_began;
};

/* What trial_enter() has replaced. */
struct in_force {
	struct match_worker *worker;
	struct flowvars **flowvars;
	struct counters *counters;
	struct detect_sink *sink;
	bool is_out_of_time;
};

/* Turns to the candidate's state. */
struct in_force trial_enter(struct detect *detect);
void trial_leave(struct detect *detect, const struct in_force *in_force);

/* Made on first use. NULL without a flow, or without room. */
struct flow_trial *trial_of_flow(struct detect *detect);
/* Call it before a rule that only one set has may write a flowbit. */
void trial_part_flowvars(struct detect *detect);

static inline uint64_t trial_clock(void)
{
	return __builtin_ia32_rdtsc();
}
