/*
 * When a worker gives new flows away, after Haetae (Nam et al., "Scaling the Performance of Network Intrusion
 * Detection with Many-Core Processors"). Queue depths are in percent.
 */
#pragma once

#include "base/settings.h"

enum overload_level {
	OVERLOAD_NONE,
	OVERLOAD_SOME, /* past the first threshold: a share of new flows goes, if there is room elsewhere */
	OVERLOAD_ALL,  /* past the second, and not yet back under the first: no new flow stays */
};

/* All zero is a worker that keeps up. */
struct overload {
	enum overload_level level;
	unsigned credit;
};

void overload_observe(struct overload *overload, const struct settings *settings, unsigned depth);
/* Call once for each new flow. */
bool overload_gives_away(struct overload *overload, const struct settings *settings);
