/* Tests a rule's header against the packet, flow and direction under inspection. */
#pragma once

#include "prefilter/prefilter.h"

bool header_fits(const struct prefilter *prefilter, const struct rule *rule);
bool header_ends_fit(const struct match *match, const struct rule *rule, bool test_ports);
