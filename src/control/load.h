/* From the rule files that the options name to a compiled rule set. */
#pragma once

#include "control/config/options.h"
#include "policy/policy.h"

/* All zero is the rule files that the options name. */
struct rule_source {
	const struct policy *policy; /* whose nodes name the files */
	char *const *paths;	     /* or a candidate's files and folders */
	size_t path_count;
	struct span copy;		  /* or an earlier list's */
	const struct rule_list *in_force; /* with which it shares datasets */
	bool is_quiet;
};

/* Reports each refused rule, and the totals. */
struct rule_list *load_rule_list(const struct options *options, const struct rule_source *source,
				 struct error *error);
/* Fails if the files gave no usable rule, or with -T or --init-errors-fatal if any was refused. */
bool load_check(const struct options *options, const struct rule_list *list, struct error *error);
/* Those two, and then compiling. */
struct ruleset *load_rules(const struct options *options, const struct rule_source *source,
			   struct error *error);
/* Gives NULL if the configuration has no policy graph. Only a check fails for an unreachable node. */
bool load_policy(const struct options *options, struct policy **policy, struct error *error);
struct ruleset *load_no_rules(const struct settings *settings, struct error *error);
