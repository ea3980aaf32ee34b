/* How often each rule has run on one worker. */
#pragma once

#include <stdint.h>

/* Since the rule set came into force. Any thread may read it. */
struct rule_activity {
	uint64_t evaluated, matched;
	uint64_t cycles;      /* only of a rule that is not in both sets, while a candidate is tried */
	uint64_t last_packet; /* the number of the last that it matched */
};
