#include "detect/pending.h"

#include "detect/trial.h"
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

/* A rule that only one of two sets has. */
static NEVER_INLINE bool step_apart(struct detect *detect, struct pending *pending, const struct rule *rule,
				    pending_step_fn *step)
{
	struct detect_trial *trial = detect->trial;
	const bool is_in_force = rule->only_in == ONLY_IN_FORCE;
	if (trial->is_on && rule->flags & RULE_WRITES_STATE)
		trial_part_flowvars(detect);
	if (!trial->is_on)
		return is_in_force && step(detect, pending, rule);
	bool stays;
	trial->step_began = trial_clock();
	if (is_in_force) {
		stays = step(detect, pending, rule);
	} else {
		const struct in_force in_force = trial_enter(detect);
		stays = detect_has_time(detect, WORK_LARGE) && step(detect, pending, rule);
		trial_leave(detect, &in_force);
	}
	const uint64_t cycles = trial_clock() - trial->step_began;
	trial->cycles += is_in_force ? 0 : cycles;
	count_up(&detect->scratch.activity[rule - detect->ruleset->rules].cycles, cycles);
	return stays;
}

/* Each set may keep `max_pending`. */
static NEVER_INLINE bool has_room_beside_candidate(const struct detect *detect, uint32_t kept,
						   const struct rule *rule)
{
	uint32_t of_candidate = 0;
	for (uint32_t i = 0; i < kept; i++)
		of_candidate += detect->ruleset->rules[detect->kept[i].rule].only_in == ONLY_IN_CANDIDATE;
	return (rule->only_in == ONLY_IN_CANDIDATE ? of_candidate : kept - of_candidate) <
	       detect->settings->max_pending;
}

static bool step_one(struct detect *detect, struct pending *pending, pending_step_fn *step)
{
	const struct rule *rule = &detect->ruleset->rules[pending->rule];
	TRACE(detect->tracer, TRACE_RULE_BEGIN, rule, pending->is_candidate);
	bool stays = UNLIKELY(rule->only_in) ? step_apart(detect, pending, rule, step)
					     : step(detect, pending, rule);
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
		const struct rule *rule = &detect->ruleset->rules[pending.rule];
		if (kept < detect->settings->max_pending ||
		    (detect->trial && has_room_beside_candidate(detect, kept, rule)))
			detect->kept[kept++] = pending;
		else if (rule->only_in != ONLY_IN_CANDIDATE)
			detect->sink->limit(detect->sink, LIMIT_pending_rules, rule);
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
