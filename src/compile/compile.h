/* Compiles a list of rules for the prefilter. The result never changes, and is shared by all workers. */
#pragma once

#include "keywords/rule.h"

struct ruleset;

/* Takes the list, also on failure. */
struct ruleset *ruleset_compile(struct rule_list *list, const struct settings *settings, struct error *error);
void ruleset_destroy(struct ruleset *ruleset);
const struct rule_list *ruleset_rules(const struct ruleset *ruleset);
/* Before it is shared: lets the rules that are pending under `old` go on in `ruleset`, if they are unchanged.
 */
void ruleset_map_from(struct ruleset *ruleset, const struct ruleset *old);
