/* A period begins with the first match after the last one ended. */
#include "verdict/threshold.h"

#include "keywords/threshold.h"
#include "keywords/threshold_table.h"

enum { MS_PER_SECOND = 1000, BACKOFF_IDLE_SECONDS = 3600 };

/* For a rate filter, 0 seconds are for ever. */
static uint64_t period_end(const struct threshold *threshold, int64_t seconds, uint64_t now_ms)
{
	return !seconds && threshold->type == THRESHOLD_TYPE_RATE ? UINT64_MAX
								  : now_ms + seconds * MS_PER_SECOND;
}

static struct threshold_entry threshold_next(struct threshold_entry entry, const void *argument,
					     uint64_t now_ms)
{
	const struct threshold *threshold = argument;
	if (threshold->type == THRESHOLD_TYPE_BACKOFF)
		return (struct threshold_entry){ period_end(threshold, BACKOFF_IDLE_SECONDS, now_ms),
						 min_u64(entry.count + 1, MAX_ENTRY_COUNT) };
	if (!entry.count)
		return (struct threshold_entry){ period_end(threshold, threshold->seconds, now_ms), 1 };
	if (threshold->type == THRESHOLD_TYPE_THRESHOLD && entry.count >= threshold->count)
		entry.count = 1;
	else if (entry.count <= threshold->count)
		entry.count++;
	return entry;
}

/* `place` tells a rule's rate filters apart. */
static struct threshold_key key_of(const struct threshold *threshold, const struct rule *rule,
				   const struct match *match, unsigned place)
{
	struct threshold_key key = { 0 };
	if (threshold->track == TRACK_SOURCE || threshold->track == TRACK_DESTINATION)
		key.addresses[0] = threshold->track == TRACK_SOURCE ? match->source : match->destination;
	else if (threshold->track == TRACK_FLOW && match->flow)
		key.addresses[0] = flow_id(match->flow);
	else if (threshold->track != TRACK_RULE)
		key = threshold_key_of_pair(match);
	key.name = (uint64_t)rule->gid << 32 | rule->sid;
	key.detail =
		(uint64_t)place << 32 | (uint64_t)rule->node << 16 | threshold->type << 8 | threshold->track;
	return key;
}

static void blame(const struct threshold *threshold, const struct match *match)
{
	match->worker->failure = (struct match_failure){ threshold->text };
}

/* Whether this match, counted from 1, is one that the threshold lets through. */
static bool fires_at(const struct threshold *threshold, int64_t count)
{
	int64_t due = threshold->count;

	switch (threshold->type) {
	case THRESHOLD_TYPE_DETECTION:
		return count > due;
	case THRESHOLD_TYPE_LIMIT:
		return count <= due;
	case THRESHOLD_TYPE_BACKOFF:
		while (due < count)
			due *= threshold->multiplier;
		return count == due && count < MAX_ENTRY_COUNT;
	default:
		return count == due;
	}
}

static enum threshold_result threshold_count(const struct threshold *threshold, const struct rule *rule,
					     const struct match *match)
{
	if (!threshold)
		return THRESHOLD_FIRE;
	struct threshold_key key = key_of(threshold, rule, match, 0);
	int64_t count =
		threshold_table_update(match, TABLE_THRESHOLDS, &key, threshold_next, threshold).count;
	if (fires_at(threshold, count))
		return THRESHOLD_FIRE;
	blame(threshold, match);
	return count > threshold->count || threshold->only_quiets ? THRESHOLD_QUIET : THRESHOLD_BELOW;
}

static bool is_for(const struct threshold *threshold, const struct match *match)
{
	bool by_source = threshold->track != TRACK_DESTINATION;
	bool by_destination = threshold->track != TRACK_SOURCE;
	return (by_source && address_set_has(threshold->addresses, match->source)) ||
	       (by_destination && address_set_has(threshold->addresses, match->destination));
}

static struct threshold_entry rate_engage(struct threshold_entry entry, const void *argument, uint64_t now_ms)
{
	const struct threshold *filter = argument;
	return entry.count ? entry
			   : (struct threshold_entry){ period_end(filter, filter->timeout, now_ms), 1 };
}

/* A filter has two entries: its count, and one that lives for as long as the new action holds. */
static bool rate_is_exceeded(const struct threshold *filter, const struct rule *rule,
			     const struct match *match)
{
	struct threshold_key counted = key_of(filter, rule, match, 2 * filter->place);
	struct threshold_key engaged = key_of(filter, rule, match, 2 * filter->place + 1);
	if (threshold_table_update(match, TABLE_THRESHOLDS, &counted, threshold_next, filter).count >
	    filter->count)
		return threshold_table_update(match, TABLE_THRESHOLDS, &engaged, rate_engage, filter).count;
	return threshold_table_read(match, TABLE_THRESHOLDS, &engaged).count;
}

static const struct threshold *suppression_find(const struct suppressions *suppressions, address_t address)
{
	const struct address_range *range = address_set_find(&suppressions->addresses, address);
	return range ? suppressions->lines[range - suppressions->addresses.ranges] : NULL;
}

/* Every rate filter counts the match, and the first that is exceeded decides. Returns any suppression. */
static const struct threshold *filters_apply(const struct rule *rule, const struct match *match,
					     enum action *action)
{
	const struct threshold *suppression = NULL, *exceeded = NULL;
	for (const struct threshold_filters *filters = rule->program->filters; filters;
	     filters = filters->wider) {
		if (!suppression)
			suppression = suppression_find(&filters->sources, match->source);
		if (!suppression)
			suppression = suppression_find(&filters->destinations, match->destination);
		for (const struct threshold *rate = filters->rates; rate; rate = rate->next)
			if (is_for(rate, match) && rate_is_exceeded(rate, rule, match) &&
			    (!exceeded || rate->order < exceeded->order))
				exceeded = rate;
	}
	if (exceeded) {
		*action = exceeded->new_action;
		blame(exceeded, match);
	}
	return suppression;
}

enum threshold_result match_threshold(const struct rule *rule, struct match *match, enum action *action)
{
	if (threshold_count(rule->program->detection_filter, rule, match) == THRESHOLD_BELOW)
		return THRESHOLD_BELOW;
	const struct threshold *suppression = filters_apply(rule, match, action);
	enum threshold_result result = threshold_count(rule->program->threshold, rule, match);
	if (!suppression || result == THRESHOLD_BELOW)
		return result;
	blame(suppression, match);
	return THRESHOLD_QUIET;
}
