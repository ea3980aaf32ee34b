/* From the rule files that the options name to a compiled rule set. */
#pragma once

#include "control/options.h"
#include "weir/engine.h"

/* Reports each refused rule, and the totals. With -T or --init-errors-fatal, a refused rule is a failure. */
struct ruleset *load_rules(const struct options *options, struct error *error);
