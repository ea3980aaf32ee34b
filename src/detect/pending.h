/* Lists of pending rules, which raw streams and messages both have. */
#pragma once

#include "detect/detect.h"

/* Decides what it can, and returns whether the rule stays pending. */
typedef bool pending_step_fn(struct detect *detect, struct pending *pending, const struct rule *rule);

/*
 * Steps through the prefilter's candidates and `list`, which may be NULL, in rule order. Returns how many
 * stay. With no candidates, the first `asleep` of the list may stay without a step.
 */
uint32_t pending_step_all(struct detect *detect, struct pending_list *list, uint32_t asleep,
			  pending_step_fn *step);
/* Replaces the list by those that stayed. */
void pending_keep(struct detect *detect, struct pending_list **list, uint32_t count);
