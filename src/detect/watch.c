/* What raw streams and messages share: lists of undecided rules, the fingerprint test, and full matching. */
#include "detect/detector.h"
#include "mspm/search.h"
#include "verdict/limit.h"

static bool step_one(struct detector *detector, struct watch *watch, watch_step_fn *step)
{
	const struct rule *rule = &detector->rules[watch->rule];
	if (LIKELY(!detector->profile))
		return step(detector, watch, rule);
	struct rule_cost *cost = &detector->profile->rules[watch->rule];
	uint64_t start = __builtin_ia32_rdtsc();
	cost->candidates += watch->triggered;
	bool keep = step(detector, watch, rule);
	cost->cycles += __builtin_ia32_rdtsc() - start;
	return keep;
}

/*
 * Rules that drop or pass come before those that alert, and so before most that set flowbits. One that failed
 * for want of a flowbit is stepped again if a later rule has written it. Returns how many are still kept.
 */
static NEVER_INLINE uint32_t step_again(struct detector *detector, uint32_t kept, uint32_t retries,
					watch_step_fn *step)
{
	uint32_t left = 0;
	for (struct retry *retry = detector->retries; retry < detector->retries + retries; retry++) {
		if (!(detector->rules[retry->watch.rule].may_read & detector->written))
			continue;
		bool keep = step_one(detector, &retry->watch, step);
		retry->watch.triggered = false;
		if (retry->place < kept && detector->kept[retry->place].rule == retry->watch.rule)
			detector->kept[retry->place] =
				keep ? retry->watch : (struct watch){ .rule = NO_HEIR };
	}
	for (uint32_t i = 0; i < kept; i++)
		if (detector->kept[i].rule != NO_HEIR)
			detector->kept[left++] = detector->kept[i];
	return left;
}

static bool step_noting_retry(struct detector *detector, struct watch *watch, watch_step_fn *step,
			      uint32_t place, uint32_t *retries)
{
	const struct rule *rule = &detector->rules[watch->rule];
	if (LIKELY(!rule->may_read) || !detector->is_inline || !rule_is_verdict(detector, rule))
		return step_one(detector, watch, step);
	const struct watch before = *watch;
	const uint64_t matched = detector->activity[watch->rule].matched;
	bool keep = step_one(detector, watch, step);
	if (matched == detector->activity[watch->rule].matched)
		detector->retries[(*retries)++] = (struct retry){ before, place };
	return keep;
}

uint32_t watches_step_after(struct detector *detector, struct watches *list, uint32_t sleepers,
			    watch_step_fn *step)
{
	enum stage stage = profile_enter(detector->profile, STAGE_fingerprint);
	uint32_t candidates = candidates_take(detector), kept = sleepers, retries = 0;
	if (sleepers)
		memcpy(detector->kept, list->items, sleepers * sizeof *list->items);
	if (list && UNLIKELY(list->generation != detector->ruleset->generation))
		watches_inherit(detector, list);
	uint32_t watches = list ? list->count : 0;
	for (uint32_t c = 0, w = sleepers;
	     (c < candidates || w < watches) && effort_allows(detector, EFFORT_LARGE);) {
		uint32_t candidate = c < candidates ? detector->candidates[c] : UINT32_MAX;
		struct watch watch = { .rule = candidate };
		if (w < watches && list->items[w].rule <= candidate)
			watch = list->items[w++];
		watch.triggered = watch.rule == candidate;
		c += watch.triggered;
		/* One that was cut short goes, as those after it do. Else the flow's end would try it in
		 * full. */
		if (!step_noting_retry(detector, &watch, step, kept, &retries) ||
		    UNLIKELY(detector->effort.is_refused))
			continue;
		watch.triggered = false;
		if (kept < detector->settings->max_watches)
			detector->kept[kept++] = watch;
		else
			limit_meet_rule(detector, LIMIT_pending_rules, &detector->rules[watch.rule]);
	}
	if (UNLIKELY(retries) && detector->written && !detector->effort.is_refused)
		kept = step_again(detector, kept, retries, step);
	profile_enter(detector->profile, stage);
	return kept;
}

void watches_keep(struct detector *detector, struct watches **list, uint32_t count)
{
	struct watches *watches = NULL;
	if (count) {
		watches = arena_resize(detector->arena, *list,
				       sizeof *watches + count * sizeof *watches->items);
		if (!watches)
			limit_meet(detector, LIMIT_memory, COVERS_PAYLOAD);
	}
	if (watches) {
		*watches = (struct watches){ (uint16_t)count, detector->ruleset->generation };
		memcpy(watches->items, detector->kept, count * sizeof *watches->items);
	} else {
		arena_free(detector->arena, *list);
	}
	*list = watches;
}

void reach_init(struct reach *reach, const struct window *window, struct span fresh, uint64_t depth)
{
	reach->window = window;
	reach->fresh_from = max_u64(window->start, window->end - fresh.len);
	reach->fresh_end = fresh.data && fresh.len >= MIN_STREAMED ? fresh.data + fresh.len : NULL;
	reach->from = max_u64(window->start, reach->fresh_from - min_u64(reach->fresh_from, depth));
	reach->gathered = NULL;
}

/* Each byte has its own place in the scratch space, so a longer gather leaves earlier views valid. */
static const uint8_t *gather(const struct reach *reach, uint64_t from, uint64_t to)
{
	uint8_t *scratch = reach->scratch + (from - reach->from);
	if (!reach->fresh_end || to <= reach->fresh_from)
		return window_read(reach->window, from, to, scratch);
	const uint64_t joint = max_u64(from, reach->fresh_from);
	const uint8_t *fresh = reach->fresh_end - (reach->window->end - joint);
	if (from == joint)
		return fresh;
	const uint8_t *older = window_read(reach->window, from, joint, scratch);
	if (older != scratch)
		memcpy(scratch, older, joint - from);
	memcpy(scratch + (joint - from), fresh, to - joint);
	return scratch;
}

struct span reach_bytes(struct reach *reach, uint64_t from)
{
	uint64_t end = reach->window->end;
	if (from >= end)
		return (struct span){ reach->scratch, 0 };
	if (!reach->gathered || from < reach->gathered_from) {
		reach->gathered = gather(reach, from, end);
		reach->gathered_from = from;
	}
	return (struct span){ reach->gathered + (from - reach->gathered_from), end - from };
}

static struct span reach_part(const struct reach *reach, uint64_t from, uint64_t to)
{
	if (reach->gathered && from >= reach->gathered_from)
		return (struct span){ reach->gathered + (from - reach->gathered_from), to - from };
	return (struct span){ gather(reach, from, to), to - from };
}

static bool has(struct span bytes, const struct literal *literal)
{
	return search_literal(bytes, (struct span){ literal->bytes, literal->len }, literal->nocase);
}

bool reach_has_fresh(struct reach *reach, const struct literal *literal)
{
	if (reach->fresh_from == reach->window->end)
		return false;
	uint64_t overlap = min_u64(literal->len - 1, reach->fresh_from - reach->from),
		 end = reach->window->end;
	/* Fresh bytes are mostly one piece, so only those round the joint need gathering. */
	return has(reach_part(reach, reach->fresh_from, end), literal) ||
	       (overlap && has(reach_part(reach, reach->fresh_from - overlap,
					  min_u64(end, reach->fresh_from + literal->len - 1)),
			       literal));
}

struct view reach_early(const struct reach *reach, const struct literal *literal)
{
	uint64_t to = min_u64(reach->window->end, (uint64_t)literal->last + literal->len);
	uint64_t from = max_u64(literal->first, reach->from);
	return from < to ? (struct view){ reach_part(reach, from, to), from, VIEW_OPEN }
			 : (struct view){ .base = to };
}

bool view_has(const struct view *view, const struct literal *literal)
{
	uint64_t end = view->base + view->bytes.len, from = max_u64(literal->first, view->base);
	uint64_t to = literal->last == LITERAL_ANYWHERE
			      ? end
			      : min_u64(end, (uint64_t)literal->last + literal->len);
	if (literal->at_end && view->end == VIEW_COMPLETE)
		from = max_u64(from, end - min_u64(end, literal->len));
	return from < to && has((struct span){ view->bytes.data + (from - view->base), to - from }, literal);
}

bool view_is_past(const struct view *view, const struct literal *literal)
{
	return literal->last != LITERAL_ANYWHERE &&
	       view->base + view->bytes.len >= (uint64_t)literal->last + literal->len;
}

bool rule_lacks_bit(const struct detector *detector, const struct rule *rule)
{
	return rule->needs_bit && !(detector->flowvars && flowvars_has(detector->flowvars, rule->needs_bit));
}

static bool is_news(const struct detector *detector, const struct rule_activity *activity)
{
	return LIKELY(!detector->reading_mode) ||
	       (detector->reading_mode != READING_PAST && activity->last_packet != detector->packet_number);
}

enum outcome rule_try(struct detector *detector, const struct rule *rule, bool holds_for_flow)
{
	enum stage stage = profile_enter(detector->profile, STAGE_match);
	detector->reached |= REACHED_OPTIONS;
	COUNT(detector->counters, detect_evaluated);
	enum outcome outcome = match_rule(rule, &detector->match);
	struct rule_activity *activity = &detector->activity[rule - detector->rules];
	count_up(&activity->evaluated, 1);
	if (outcome == OUTCOME_MATCH && is_news(detector, activity)) {
		count_up(&activity->matched, 1);
		activity->last_packet = detector->packet_number;
		if (match_apply(rule, &detector->match))
			raw_note_flowvars(detector, rule->may_write);
		detector->written |= rule->may_write;
		alerts_add(detector, rule, holds_for_flow);
	} else if (outcome == OUTCOME_LIMIT && !detector->effort.is_refused) {
		limit_meet_rule(detector, LIMIT_rule_budget, rule);
	}
	if (detector->profile) {
		struct rule_cost *cost = &detector->profile->rules[rule - detector->rules];
		cost->evaluated++;
		cost->matches += outcome == OUTCOME_MATCH;
	}
	profile_enter(detector->profile, stage);
	return outcome;
}
