/* From the rule files that the options name to a compiled rule set. */
#pragma once

#include "control/config/options.h"
#include "policy/policy.h"

/* Reports each refused rule, and the totals. `in_force` may be NULL. */
struct rule_list *load_rule_list(const struct options *options, const struct policy *policy,
				 const struct rule_list *in_force, struct error *error);
/* Fails if the files gave no usable rule, or with -T or --init-errors-fatal if any was refused. */
bool load_check(const struct options *options, const struct rule_list *list, struct error *error);
/* Those two, and then compiling. */
struct ruleset *load_rules(const struct options *options, const struct policy *policy, struct error *error);
/* Gives NULL if the configuration has no policy graph. Only a check fails for an unreachable node. */
bool load_policy(const struct options *options, struct policy **policy, struct error *error);
struct ruleset *load_no_rules(const struct settings *settings, struct error *error);
