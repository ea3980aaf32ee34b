/* How new rules differ from those in force, and whether that looks like a mistake. */
#pragma once

#include "keywords/rule.h"

/* Prints the rules that are added, removed, changed and refused: the counts, and the first of each. */
void reload_report(const struct rule_list *old, const struct rule_list *list, FILE *out);
/* False if a rule in force is lost or weakened by text that cannot be read, or by a file that was emptied. */
bool reload_loses_no_rule(const struct rule_list *old, const struct rule_list *list, struct error *error);
bool reload_keeps_half(const struct rule_list *old, const struct rule_list *list, struct error *error);
