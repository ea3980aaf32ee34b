#include "explain/profile.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/heap.h"
#include "keywords/match.h"

enum { RULES_SHOWN = 20 };

static void see_rule(struct profile *profile, const struct trace_event *event, uint64_t now)
{
	struct rule_cost *cost = &profile->rules[event->rule - profile->list->rules];
	if (event->point == TRACE_RULE_BEGIN) {
		cost->candidates += event->value;
		profile->rule_since = now;
	} else if (event->point == TRACE_RULE_END) {
		cost->cycles += now - profile->rule_since;
	} else if (event->point == TRACE_EVALUATED) {
		cost->evaluated++;
		cost->matches += event->value == OUTCOME_MATCH;
	}
}

static void see(struct tracer *tracer, const struct trace_event *event)
{
	struct profile *profile = CONTAINER_OF(tracer, struct profile, tracer);
	const uint64_t now = __builtin_ia32_rdtsc();
	if (event->rule) {
		see_rule(profile, event, now);
	} else if (event->point == TRACE_STAGE) {
		profile->cycles[event->value] += profile->stage_since ? now - profile->stage_since : 0;
		profile->stage_since = now;
	}
}

struct profile *profile_create(const struct rule_list *list)
{
	struct profile *profile = heap_zalloc(1, sizeof *profile + list->count * sizeof *profile->rules);
	profile->tracer.see = see;
	profile->list = list;
	profile->rule_count = list->count;
	return profile;
}

void profile_add(struct profile *total, const struct profile *part)
{
	for (size_t stage = 0; stage < STAGE_COUNT; stage++)
		total->cycles[stage] += part->cycles[stage];
	for (size_t i = 0; i < min_u64(total->rule_count, part->rule_count); i++) {
		total->rules[i].cycles += part->rules[i].cycles;
		total->rules[i].candidates += part->rules[i].candidates;
		total->rules[i].evaluated += part->rules[i].evaluated;
		total->rules[i].matches += part->rules[i].matches;
	}
}

static int costliest_first(const void *a, const void *b, void *costs)
{
	const struct rule_cost *rules = costs;
	uint64_t first = rules[*(const size_t *)a].cycles, second = rules[*(const size_t *)b].cycles;
	return (first < second) - (first > second);
}

size_t *profile_costliest(const struct profile *profile)
{
	size_t *order = heap_zalloc(profile->rule_count, sizeof *order);
	for (size_t i = 0; i < profile->rule_count; i++)
		order[i] = i;
	qsort_r(order, profile->rule_count, sizeof *order, costliest_first, (void *)profile->rules);
	return order;
}

static void print_rules(const struct profile *profile, const struct rule_list *list, double total, FILE *out)
{
	size_t *order = profile_costliest(profile);
	fprintf(out, "\n%10s %14s %7s %12s %12s %10s\n", "sid", "cycles", "share", "candidate", "evaluated",
		"matched");
	for (size_t i = 0; i < min_u64(profile->rule_count, RULES_SHOWN) && profile->rules[order[i]].cycles;
	     i++) {
		const struct rule_cost *cost = &profile->rules[order[i]];
		fprintf(out,
			"%10" PRIu32 " %14" PRIu64 " %6.2f%% %12" PRIu64 " %12" PRIu64 " %10" PRIu64 "\n",
			list->rules[order[i]].sid, cost->cycles, 100 * (double)cost->cycles / total,
			cost->candidates, cost->evaluated, cost->matches);
	}
	free(order);
}

void profile_print(const struct profile *profile, const struct rule_list *list, uint64_t packets, FILE *out)
{
#define STAGE_NAME(name) #name,
	static const char *const names[] = { STAGES(STAGE_NAME) };
	double total = 1;
	for (size_t stage = 0; stage < STAGE_COUNT; stage++)
		total += (double)profile->cycles[stage];
	fprintf(out, "\n%-12s %14s %7s\n", "stage", "cycles/packet", "share");
	for (size_t stage = 0; stage < STAGE_COUNT; stage++) {
		double cycles = (double)profile->cycles[stage];
		fprintf(out, "%-12s %14.1f %6.1f%%\n", names[stage], cycles / (double)max_u64(packets, 1),
			100 * cycles / total);
	}
	print_rules(profile, list, total, out);
}
