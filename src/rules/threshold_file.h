/* A line of threshold.config, between reading it and applying it. */
#pragma once

#include "keywords/threshold.h"

/* A line is for all rules, for those of one gid, or for one rule. */
enum { SCOPE_WIDTHS = 3 };

struct threshold_line {
	int64_t gid, sid; /* 0 for all */
	struct threshold *threshold;
	bool has_action;
	bool lifts; /* Snort's `count -1`: the rule is to have no threshold */
	const char *origin;
	struct threshold_line *next; /* for the same rules */
};
