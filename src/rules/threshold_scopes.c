/* The lines of a threshold.config, grouped by the rules that they are for. Those rules share what is built.
 */
#include <stdlib.h>

#include "base/heap.h"
#include "rules/loader.h"
#include "rules/threshold_file.h"

/* The lines with one gen_id and sig_id. */
struct scope {
	struct threshold_line *lines, *last; /* in the order of the file */
	const struct threshold_line *chosen; /* its last `threshold` line */
	const struct threshold_filters *filters;
	bool changes_action; /* here or in a wider scope, to anything but alert */
	bool is_built;
};

static void **scope_slot(struct tuning *tuning, uint32_t gid, uint32_t sid)
{
	uint32_t id[] = { gid, sid };
	return dictionary_slot(&tuning->scopes, (struct span){ (const uint8_t *)id, sizeof id });
}

static struct scope *scope_find(const struct tuning *tuning, uint32_t gid, uint32_t sid)
{
	uint32_t id[] = { gid, sid };
	return dictionary_get(&tuning->scopes, (struct span){ (const uint8_t *)id, sizeof id });
}

void threshold_scopes_index(struct rule_loader *loader)
{
	for (size_t i = 0; i < loader->tuning.line_count; i++) {
		struct threshold_line *line = &loader->tuning.lines[i];
		void **slot = scope_slot(&loader->tuning, line->gid, line->sid);
		if (!*slot)
			*slot = POOL_NEW(&loader->pool, struct scope);
		struct scope *scope = *slot;
		*(scope->last ? &scope->last->next : &scope->lines) = line;
		scope->last = line;
		if (line->threshold->type < THRESHOLD_TYPE_RATE)
			scope->chosen = line;
	}
}

struct suppressed_range {
	struct address_range range;
	const struct threshold *line;
};

static int range_order(const void *left, const void *right)
{
	const struct suppressed_range *a = left, *b = right;
	return (a->range.first > b->range.first) - (a->range.first < b->range.first);
}

/* Every range of the suppress lines that track this end. */
static size_t ranges_gather(const struct scope *scope, enum track other_end, struct suppressed_range **ranges)
{
	static struct address_range everything = { 0, ~(address_t)0 };
	static const struct address_set any = { 1, &everything };
	struct dictionary seen = { 0 }; /* many lines may name one long variable */
	size_t count = 0;
	for (const struct threshold_line *line = scope->lines; line; line = line->next) {
		const struct threshold *threshold = line->threshold;
		if (threshold->type != THRESHOLD_TYPE_SUPPRESS || threshold->track == other_end)
			continue;
		const struct address_set *set = threshold->addresses ? threshold->addresses : &any;
		uintptr_t key = (uintptr_t)set;
		void **slot = dictionary_slot(&seen, (struct span){ (const uint8_t *)&key, sizeof key });
		for (size_t i = 0; !*slot && i < set->count; i++)
			*APPEND(*ranges, count) = (struct suppressed_range){ set->ranges[i], threshold };
		*slot = &seen;
	}
	dictionary_clear(&seen);
	return count;
}

static struct suppressions suppressions_build(struct pool *pool, const struct scope *scope,
					      enum track other_end)
{
	struct suppressed_range *ranges = NULL;
	size_t count = ranges_gather(scope, other_end, &ranges), kept = 0;
	if (!count)
		return (struct suppressions){ 0 };
	qsort(ranges, count, sizeof *ranges, range_order);
	struct address_range *disjoint = pool_alloc(pool, count * sizeof *disjoint);
	const struct threshold **lines = pool_alloc(pool, count * sizeof(const struct threshold *));
	for (size_t i = 0; i < count; i++) {
		struct address_range range = ranges[i].range;
		if (kept && range.last <= disjoint[kept - 1].last)
			continue;
		if (kept && range.first <= disjoint[kept - 1].last)
			range.first = disjoint[kept - 1].last + 1;
		lines[kept] = ranges[i].line;
		disjoint[kept++] = range;
	}
	free(ranges);
	return (struct suppressions){ { kept, disjoint }, lines };
}

static void scope_build(struct pool *pool, struct scope *scope, const struct scope *wider)
{
	struct threshold_filters filters = { wider ? wider->filters : NULL,
					     suppressions_build(pool, scope, TRACK_DESTINATION),
					     suppressions_build(pool, scope, TRACK_SOURCE) };
	const struct threshold **tail = &filters.rates;
	scope->changes_action = wider && wider->changes_action;
	unsigned count = 0;
	for (const struct threshold_line *line = scope->lines; line; line = line->next) {
		struct threshold *rate = line->threshold;
		if (rate->type != THRESHOLD_TYPE_RATE)
			continue;
		scope->changes_action |= rate->new_action != ACTION_ALERT;
		/* Counts outlive a reload, so lines for other rules must not move the place. */
		rate->place = count++ * SCOPE_WIDTHS + (line->gid != 0) + (line->sid != 0);
		*tail = rate;
		tail = &rate->next;
	}
	bool has_any = filters.rates || filters.sources.lines || filters.destinations.lines;
	scope->filters = has_any ? POOL_COPY(pool, &filters, 1) : filters.wider;
	scope->is_built = true;
}

/* A line for the rule's sid replaces its own threshold, and in Suricata its detection_filter. Others do not.
 */
static void threshold_set(struct pool *pool, struct rule *rule, const struct threshold_line *line)
{
	struct rule_program *program = rule->program;
	bool is_suricata = rule->dialect == DIALECT_SURICATA;
	if (!line->sid && (program->threshold || (is_suricata && program->detection_filter)))
		return;
	struct threshold *threshold = POOL_COPY(pool, line->threshold, 1);
	threshold->only_quiets = !is_suricata;
	program->threshold = line->lifts ? NULL : threshold;
	if (is_suricata)
		program->detection_filter = NULL;
}

void threshold_scopes_apply(struct rule_loader *loader, struct rule *rule)
{
	struct pool *pool = &loader->shared.storage->pool;
	const struct tuning *tuning = &loader->tuning;
	struct scope *scopes[SCOPE_WIDTHS] = { scope_find(tuning, 0, 0), scope_find(tuning, rule->gid, 0),
					       scope_find(tuning, rule->gid, rule->sid) };
	const struct scope *narrowest = NULL;
	const struct threshold_line *chosen = NULL;
	for (size_t i = 0; i < SCOPE_WIDTHS; i++) {
		if (!scopes[i])
			continue;
		if (!scopes[i]->is_built)
			scope_build(pool, scopes[i], narrowest);
		narrowest = scopes[i];
		chosen = narrowest->chosen ? narrowest->chosen : chosen;
	}
	if (!narrowest)
		return;
	rule->program->filters = narrowest->filters;
	if (narrowest->changes_action)
		rule->flags |= RULE_RATE_FILTERED;
	if (chosen)
		threshold_set(pool, rule, chosen);
}

void threshold_scopes_report_unused(struct rule_loader *loader)
{
	for (size_t i = 0; i < loader->tuning.line_count; i++) {
		const struct threshold_line *line = &loader->tuning.lines[i];
		if (!scope_find(&loader->tuning, line->gid, line->sid)->is_built)
			loader_report(loader, "%s: the line names no rule", line->origin);
	}
}
