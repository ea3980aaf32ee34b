/* One list of the rules in force and a candidate's, so that traffic is scanned once for both. */
#pragma once

#include "keywords/rule.h"

/*
 * A rule that does the same in both sets is in it once. It borrows from both lists, so destroy it first. The
 * candidate's buffers are numbered anew, so compile that afterwards.
 */
struct rule_list *rules_merge(const struct rule_list *in_force, struct rule_list *candidate);
