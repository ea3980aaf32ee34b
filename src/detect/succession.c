/*
 * From one rule set to the next. Whatever needs the heap is made beforehand, on any thread, so that a worker
 * only exchanges pointers. Flows notice the new generation at their next packet.
 */
#include <stdlib.h>

#include "base/heap.h"
#include "detect/detector.h"

#define EXCHANGE(a, b)                                                                                       \
	do {                                                                                                 \
		__typeof__(a) held = (a);                                                                    \
		(a) = (b);                                                                                   \
		(b) = held;                                                                                  \
	} while (0)

struct fitting {
	const struct ruleset *ruleset;
	uint32_t *candidates;
	uint64_t *candidate_bits;
	struct cached_view *views;
	struct hits hits, delivered_hits;
	struct rule_activity *activity;
	struct alert *alerts;
	struct retry *retries;
};

struct fitting *fitting_create(const struct ruleset *ruleset)
{
	const struct rule_list *list = ruleset->list;
	struct fitting *fitting = heap_zalloc(1, sizeof *fitting);
	fitting->ruleset = ruleset;
	fitting->candidates = heap_zalloc(list->count, sizeof *fitting->candidates);
	fitting->candidate_bits = heap_zalloc(list->count / 64 + 1, sizeof *fitting->candidate_bits);
	fitting->views = heap_zalloc(list->buffer_count * CACHED_INDEXES, sizeof *fitting->views);
	fitting->activity = heap_zalloc(list->count, sizeof *fitting->activity);
	fitting->retries = heap_zalloc(list->count, sizeof *fitting->retries);
	fitting->alerts = heap_zalloc(MAX_ALERTS + ALERT_KINDS * list->count, sizeof *fitting->alerts);
	for (size_t i = 0; i < ruleset->matcher_count; i++) {
		hits_fit(&fitting->hits, ruleset->matchers[i]);
		hits_fit(&fitting->delivered_hits, ruleset->matchers[i]);
	}
	return fitting;
}

void fitting_destroy(struct fitting *fitting)
{
	free(fitting->candidates);
	free(fitting->candidate_bits);
	free(fitting->views);
	free(fitting->activity);
	free(fitting->alerts);
	free(fitting->retries);
	hits_fini(&fitting->hits);
	hits_fini(&fitting->delivered_hits);
	free(fitting);
}

void detector_refit(struct detector *detector, struct fitting *fitting)
{
	EXCHANGE(detector->ruleset, fitting->ruleset);
	EXCHANGE(detector->candidates, fitting->candidates);
	EXCHANGE(detector->candidate_bits, fitting->candidate_bits);
	EXCHANGE(detector->views, fitting->views);
	EXCHANGE(detector->hits, fitting->hits);
	EXCHANGE(detector->delivered_hits, fitting->delivered_hits);
	EXCHANGE(detector->activity, fitting->activity);
	EXCHANGE(detector->alerts, fitting->alerts);
	EXCHANGE(detector->retries, fitting->retries);
	detector->rules = detector->ruleset ? detector->ruleset->list->rules : NULL;
	detector->delivered_matcher = NULL;
}

void detector_fit(struct detector *detector, const struct ruleset *ruleset)
{
	struct fitting *fitting = ruleset ? fitting_create(ruleset) : heap_zalloc(1, sizeof *fitting);
	detector_refit(detector, fitting);
	fitting_destroy(fitting);
}

static int by_identity(const void *a, const void *b)
{
	const struct rule *first = *(const struct rule *const *)a, *second = *(const struct rule *const *)b;
	const uint32_t keys[][2] = { { first->sid, second->sid },
				     { first->gid, second->gid },
				     { first->node, second->node } };
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	return 0;
}

/* The action may differ, as when an alert is turned into a drop. */
static bool tests_the_same(const struct rule *a, const struct rule *b)
{
	return a->dialect == b->dialect && a->literal_count == b->literal_count &&
	       strcmp(a->text + strcspn(a->text, " \t"), b->text + strcspn(b->text, " \t")) == 0;
}

static uint32_t *find_heirs(const struct rule_list *old, const struct rule_list *list)
{
	const struct rule **sorted = heap_zalloc(list->count, sizeof(const struct rule *));
	for (size_t i = 0; i < list->count; i++)
		sorted[i] = &list->rules[i];
	qsort(sorted, list->count, sizeof(const struct rule *), by_identity);
	uint32_t *heirs = heap_zalloc(old->count, sizeof *heirs);
	for (size_t i = 0; i < old->count; i++) {
		const struct rule *rule = &old->rules[i];
		const struct rule **found =
			bsearch(&rule, sorted, list->count, sizeof(const struct rule *), by_identity);
		heirs[i] = found && tests_the_same(rule, *found) ? (uint32_t)(*found - list->rules) : NO_HEIR;
	}
	free(sorted);
	return heirs;
}

void ruleset_succeed(struct ruleset *ruleset, const struct ruleset *old)
{
	uint32_t *heirs = find_heirs(old->list, ruleset->list);
	ruleset->forebears[0] = (struct forebear){ old->generation, old->list->count, heirs };
	for (size_t age = 1; age < MAX_FOREBEARS && old->forebears[age - 1].heirs; age++) {
		const struct forebear *elder = &old->forebears[age - 1];
		struct forebear *forebear = &ruleset->forebears[age];
		*forebear = (struct forebear){ elder->generation, elder->rule_count,
					       heap_zalloc(elder->rule_count, sizeof *heirs) };
		for (size_t i = 0; i < elder->rule_count; i++)
			forebear->heirs[i] = elder->heirs[i] == NO_HEIR ? NO_HEIR : heirs[elder->heirs[i]];
	}
}

static const struct forebear *forebear_of(const struct ruleset *ruleset, uint16_t generation)
{
	for (size_t age = 0; age < MAX_FOREBEARS; age++)
		if (ruleset->forebears[age].generation == generation)
			return &ruleset->forebears[age];
	return NULL;
}

void watches_inherit(const struct detector *detector, struct watches *list)
{
	const struct forebear *forebear = forebear_of(detector->ruleset, list->generation);
	uint16_t kept = 0;
	for (uint16_t i = 0; forebear && i < list->count; i++) {
		struct watch watch = list->items[i];
		watch.rule = forebear->heirs[watch.rule];
		/* The same text may name other addresses now, through a variable. */
		if (watch.rule == NO_HEIR || !rule_ends_fit(detector, &detector->rules[watch.rule], false))
			continue;
		uint16_t at = kept++;
		for (; at && list->items[at - 1].rule > watch.rule; at--)
			list->items[at] = list->items[at - 1];
		list->items[at] = watch;
	}
	counter_add(detector->counters, COUNTER_detect_watches_ended, list->count - kept);
	list->count = kept;
	list->generation = detector->ruleset->generation;
}
