/* --profile: where a worker's cycles go. */
#pragma once

#include <stdio.h>

#include "base/trace.h"
#include "keywords/rule.h"

struct rule_cost {
	uint64_t cycles, candidates, evaluated, matches;
};

struct profile {
	struct tracer tracer;
	const struct rule_list *list;
	uint64_t stage_since, rule_since;
	uint64_t cycles[STAGE_COUNT];
	size_t rule_count;
	struct rule_cost rules[]; /* in the rule list's order */
};

struct profile *profile_create(const struct rule_list *list);
void profile_add(struct profile *total, const struct profile *part);
/* The indexes of its rules, costliest first. The caller frees them. */
size_t *profile_costliest(const struct profile *profile);
void profile_print(const struct profile *profile, const struct rule_list *list, uint64_t packets, FILE *out);
