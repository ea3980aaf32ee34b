/* From the rule files that the options name to a compiled rule set. */
#pragma once

#include "control/options.h"
#include "weir/policy.h"

/* Reports each refused rule, and the totals. With -T or --init-errors-fatal, a refused rule is a failure. */
struct ruleset *load_rules(const struct options *options, const struct policy *policy, struct error *error);
/* Gives NULL if the configuration has no policy graph. Only a check fails for an unreachable node. */
bool load_policy(const struct options *options, struct policy **policy, struct error *error);
struct ruleset *load_no_rules(const struct settings *settings, struct error *error);
