/* Compiles a list of rules for the prefilter. The result never changes, and is shared by all workers. */
#pragma once

#include "keywords/rule.h"

struct ruleset;

/* Takes the list, also on failure. */
struct ruleset *ruleset_compile(struct rule_list *list, const struct settings *settings, struct error *error);
/*
 * The same and ruleset_map_from(), for rules that are to take the place of `old` under open flows. Unchanged
 * ones keep their fast patterns: another might have gone by unnoticed already.
 */
struct ruleset *ruleset_compile_after(struct rule_list *list, const struct ruleset *old, bool has_same_rules,
				      const struct settings *settings, struct error *error);
void ruleset_destroy(struct ruleset *ruleset);
const struct rule_list *ruleset_rules(const struct ruleset *ruleset);
/*
 * While no worker has `ruleset`: lets the rules that are pending under `old` go on in it, if they are
 * unchanged. `has_same_rules`: the two differ only by a candidate's.
 */
void ruleset_map_from(struct ruleset *ruleset, const struct ruleset *old, bool has_same_rules);
