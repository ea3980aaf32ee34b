/*
 * What can keep traffic from being inspected in full. Every limit is one row, LIMIT(id, "name", counter,
 * "meaning"), in its folder's limits.def. `uninspected` decides the fate of traffic that meets one.
 */
#pragma once

#include "base/counters.h"

enum limit {
	LIMIT_none,
#define LIMIT(id, name, counter, help) LIMIT_##id,
#include "base/all_limits.def"
#undef LIMIT
	LIMITS
};

enum limit_action { LIMIT_PASSED, LIMIT_PACED, LIMIT_BLOCKED };

struct limit_info {
	const char *name; /* in events; the setting that moves the limit, where there is one */
	enum counter counter;
	const char *help;
};

extern const struct limit_info limit_table[LIMITS];
