#include "detect/pending.h"

#include "prefilter/candidates.h"
#include "prefilter/header.h"

/* Renumbers a list from before a reload, and forgets the rules that have changed. */
static NEVER_INLINE void renumber(const struct detect *detect, struct pending_list *list)
{
	const struct rule_map *map = ruleset_rule_map(detect->ruleset, list->generation);
	uint16_t kept = 0;
	for (uint16_t i = 0; map && i < list->count; i++) {
		struct pending pending = list->items[i];
		pending.rule = map->new_ids[pending.rule];
		/* The same text may name other addresses now, through a variable. */
		if (pending.rule == NO_RULE ||
		    !header_ends_fit(detect->match, &detect->ruleset->rules[pending.rule], false))
			continue;
		uint16_t at = kept++;
		for (; at && list->items[at - 1].rule > pending.rule; at--)
			list->items[at] = list->items[at - 1];
		list->items[at] = pending;
	}
	counter_add(detect->counters, COUNTER_detect_pending_ended, list->count - kept);
	list->count = kept;
	list->generation = detect->ruleset->generation;
}

static bool step_one(struct detect *detect, struct pending *pending, pending_step_fn *step)
{
	const struct rule *rule = &detect->ruleset->rules[pending->rule];
	TRACE(detect->tracer, TRACE_RULE_BEGIN, rule, pending->is_candidate);
	bool stays = step(detect, pending, rule);
	TRACE(detect->tracer, TRACE_RULE_END, rule);
	return stays;
}

/*
 * Rules that drop or pass come before those that alert, and so before most that set flowbits. One that failed
 * for want of a flowbit is stepped again if a later rule has written it. Returns how many still stay.
 */
static NEVER_INLINE uint32_t step_again(struct detect *detect, uint32_t kept, uint32_t retries,
					pending_step_fn *step)
{
	uint32_t left = 0;
	for (struct retry *retry = detect->scratch.retries; retry < detect->scratch.retries + retries;
	     retry++) {
		if (!(detect->ruleset->rules[retry->pending.rule].may_read & detect->written))
			continue;
		bool stays = step_one(detect, &retry->pending, step);
		retry->pending.is_candidate = false;
		if (retry->place < kept && detect->kept[retry->place].rule == retry->pending.rule)
			detect->kept[retry->place] =
				stays ? retry->pending : (struct pending){ .rule = NO_RULE };
	}
	for (uint32_t i = 0; i < kept; i++)
		if (detect->kept[i].rule != NO_RULE)
			detect->kept[left++] = detect->kept[i];
	return left;
}

static bool step_noting_retry(struct detect *detect, struct pending *pending, pending_step_fn *step,
			      uint32_t place, uint32_t *retries)
{
	const struct rule *rule = &detect->ruleset->rules[pending->rule];
	if (LIKELY(!rule->may_read) || !detect->prefilter->is_inline || !rule_is_decisive(detect, rule))
		return step_one(detect, pending, step);
	const struct pending before = *pending;
	const uint64_t matched = detect->scratch.activity[pending->rule].matched;
	bool stays = step_one(detect, pending, step);
	if (matched == detect->scratch.activity[pending->rule].matched)
		detect->scratch.retries[(*retries)++] = (struct retry){ before, place };
	return stays;
}

uint32_t pending_step_all(struct detect *detect, struct pending_list *list, uint32_t asleep,
			  pending_step_fn *step)
{
	enum stage stage = trace_stage(detect->tracer, STAGE_fingerprint);
	const uint32_t *ids = detect->prefilter->scratch.candidates;
	uint32_t candidates = candidates_take(detect->prefilter), kept = asleep, retries = 0;
	if (asleep)
		memcpy(detect->kept, list->items, asleep * sizeof *list->items);
	if (list && UNLIKELY(list->generation != detect->ruleset->generation))
		renumber(detect, list);
	const uint32_t listed = list ? list->count : 0;
	for (uint32_t c = 0, p = asleep;
	     (c < candidates || p < listed) && detect_has_time(detect, WORK_LARGE);) {
		uint32_t candidate = c < candidates ? ids[c] : NO_RULE;
		struct pending pending = { .rule = candidate };
		if (p < listed && list->items[p].rule <= candidate)
			pending = list->items[p++];
		pending.is_candidate = pending.rule == candidate;
		c += pending.is_candidate;
		/* One that ran out of time goes, as those after it do. Else the flow's end would try it in
		 * full. */
		if (!step_noting_retry(detect, &pending, step, kept, &retries) ||
		    UNLIKELY(detect->is_out_of_time))
			continue;
		pending.is_candidate = false;
		if (kept < detect->settings->max_pending)
			detect->kept[kept++] = pending;
		else
			detect->sink->limit(detect->sink, LIMIT_pending_rules,
					    &detect->ruleset->rules[pending.rule]);
	}
	if (UNLIKELY(retries) && detect->written && !detect->is_out_of_time)
		kept = step_again(detect, kept, retries, step);
	trace_stage(detect->tracer, stage);
	return kept;
}

void pending_keep(struct detect *detect, struct pending_list **list, uint32_t count)
{
	struct pending_list *kept = NULL;
	if (count && !(kept = arena_resize(detect->arena, *list, sizeof *kept + count * sizeof *kept->items)))
		detect_meet_limit(detect, LIMIT_memory);
	if (kept) {
		*kept = (struct pending_list){ (uint16_t)count, detect->ruleset->generation };
		memcpy(kept->items, detect->kept, count * sizeof *kept->items);
	} else {
		arena_free(detect->arena, *list);
	}
	*list = kept;
}
