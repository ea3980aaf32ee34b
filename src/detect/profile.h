/* Where a worker's cycles go, for --profile. Without it the pointer is NULL, and a stage costs one branch. */
#pragma once

#include <stdio.h>

#include "keywords/rule.h"

#define STAGES(X) X(port) X(decode) X(flow) X(stream) X(protocol) X(filter) X(fingerprint) X(match) X(alert)

enum stage {
#define STAGE_ID(name) STAGE_##name,
	STAGES(STAGE_ID)
#undef STAGE_ID
		STAGE_COUNT
};

struct rule_cost {
	uint64_t cycles, candidates, evaluated, matches;
};

struct profile {
	enum stage stage;
	uint64_t since;
	uint64_t cycles[STAGE_COUNT];
	size_t rule_count;
	struct rule_cost rules[]; /* in the rule list's order */
};

struct profile *profile_create(const struct rule_list *list);
void profile_add(struct profile *total, const struct profile *part);
void profile_print(const struct profile *profile, const struct rule_list *list, uint64_t packets, FILE *out);

/* Charges the cycles so far to the stage being left, and returns it, to be entered again afterwards. */
static inline enum stage profile_enter(struct profile *profile, enum stage stage)
{
	if (LIKELY(!profile))
		return stage;
	enum stage left = profile->stage;
	uint64_t now = __builtin_ia32_rdtsc();
	profile->cycles[left] += profile->since ? now - profile->since : 0;
	profile->since = now;
	profile->stage = stage;
	return left;
}
