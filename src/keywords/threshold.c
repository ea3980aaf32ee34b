/* Thresholds, suppressions and rate filters. A period begins with the first match after the last one ended.
 */
#include "keywords/threshold.h"

#include "keywords/tally.h"
#include "rules/keywords.h"

#define THRESHOLD_TYPES "limit threshold both"
#define TRACK_KINDS "by_src by_dst by_both by_rule by_flow"

enum { MS_PER_SECOND = 1000 };

/* For a rate filter, 0 seconds are for ever. */
static uint64_t period_end(const struct threshold *threshold, int64_t seconds, uint64_t now_ms)
{
	return !seconds && threshold->type == THRESHOLD_TYPE_RATE ? UINT64_MAX
								  : now_ms + seconds * MS_PER_SECOND;
}

static struct tally threshold_next(struct tally tally, const void *argument, uint64_t now_ms)
{
	const struct threshold *threshold = argument;
	if (!tally.count)
		return (struct tally){ period_end(threshold, threshold->seconds, now_ms), 1 };
	if (threshold->type == THRESHOLD_TYPE_THRESHOLD && tally.count >= threshold->count)
		tally.count = 1;
	else if (tally.count <= threshold->count)
		tally.count++;
	return tally;
}

/* `place` tells a rule's rate filters apart. */
static struct tally_key threshold_key(const struct threshold *threshold, const struct rule *rule,
				      const struct match *match, unsigned place)
{
	struct tally_key key = { 0 };
	if (threshold->track == TRACK_SOURCE || threshold->track == TRACK_DESTINATION)
		key.addresses[0] = threshold->track == TRACK_SOURCE ? match->source : match->destination;
	else if (threshold->track == TRACK_FLOW && match->flow)
		key.addresses[0] = flow_id(match->flow);
	else if (threshold->track != TRACK_RULE)
		key = tally_pair(match);
	key.name = (uint64_t)rule->gid << 32 | rule->sid;
	key.detail =
		(uint64_t)place << 32 | (uint64_t)rule->node << 16 | threshold->type << 8 | threshold->track;
	return key;
}

static void blame(const struct threshold *threshold, const struct match *match)
{
	match->worker->failure = (struct match_failure){ threshold->text };
}

static enum threshold_result threshold_count(const struct threshold *threshold, const struct rule *rule,
					     const struct match *match)
{
	if (!threshold)
		return THRESHOLD_FIRE;
	struct tally_key key = threshold_key(threshold, rule, match, 0);
	int64_t count = tally_update(match, TALLY_THRESHOLDS, &key, threshold_next, threshold).count;
	bool is_past = count > threshold->count;
	if (threshold->type == THRESHOLD_TYPE_DETECTION
		    ? is_past
		    : count == threshold->count || (threshold->type == THRESHOLD_TYPE_LIMIT && !is_past))
		return THRESHOLD_FIRE;
	blame(threshold, match);
	return is_past || threshold->only_quiets ? THRESHOLD_QUIET : THRESHOLD_BELOW;
}

static bool is_for(const struct threshold *threshold, const struct match *match)
{
	bool by_source = threshold->track != TRACK_DESTINATION;
	bool by_destination = threshold->track != TRACK_SOURCE;
	return (by_source && address_set_has(threshold->addresses, match->source)) ||
	       (by_destination && address_set_has(threshold->addresses, match->destination));
}

static struct tally rate_engage(struct tally tally, const void *argument, uint64_t now_ms)
{
	const struct threshold *filter = argument;
	return tally.count ? tally : (struct tally){ period_end(filter, filter->timeout, now_ms), 1 };
}

/* A filter has two tallies: its count, and one that lives for as long as the new action holds. */
static bool rate_is_exceeded(const struct threshold *filter, const struct rule *rule,
			     const struct match *match)
{
	struct tally_key counted = threshold_key(filter, rule, match, 2 * filter->place);
	struct tally_key engaged = threshold_key(filter, rule, match, 2 * filter->place + 1);
	if (tally_update(match, TALLY_THRESHOLDS, &counted, threshold_next, filter).count > filter->count)
		return tally_update(match, TALLY_THRESHOLDS, &engaged, rate_engage, filter).count;
	return tally_read(match, TALLY_THRESHOLDS, &engaged).count;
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

bool threshold_word_parse(struct threshold *threshold, const char *word, const char *argument,
			  struct error *error)
{
	if (syntax_is(word, "count"))
		return syntax_number(argument, 1, MAX_TALLY_COUNT - 1, &threshold->count, error);
	if (syntax_is(word, "seconds"))
		return syntax_number(argument, 0, UINT32_MAX, &threshold->seconds, error);
	if (syntax_is(word, "track"))
		return (threshold->track = syntax_choice(argument, TRACK_KINDS)) != TRACK_UNSET ||
		       error_set(error, "`track` takes one of " TRACK_KINDS);
	if (syntax_is(word, "type") && threshold->type < THRESHOLD_TYPE_DETECTION)
		return (threshold->type = syntax_choice(argument, THRESHOLD_TYPES)) != THRESHOLD_TYPE_UNSET ||
		       error_set(error, "`type` takes one of " THRESHOLD_TYPES);
	return error_set(error, "unknown word `%.40s`", word);
}

bool threshold_check(const struct threshold *threshold, struct error *error)
{
	if (threshold->type == THRESHOLD_TYPE_UNSET || threshold->track == TRACK_UNSET ||
	    threshold->count < 0 || threshold->seconds < 0)
		return error_set(error, "it needs %strack, count and seconds",
				 threshold->type < THRESHOLD_TYPE_DETECTION ? "type, " : "");
	return true;
}

static bool option_parse(struct builder *builder, char *value, enum threshold_type type,
			 const struct threshold **place)
{
	struct threshold *threshold = BUILDER_NEW(builder, struct threshold);
	*threshold = threshold_blank(type, builder->text);
	threshold->only_quiets =
		type != THRESHOLD_TYPE_DETECTION && builder->rule->dialect != DIALECT_SURICATA;
	if (*place)
		return REFUSE(builder, "the rule has two");
	*place = threshold;
	for (char *word; (word = syntax_next(&value, ","));)
		if (!threshold_word_parse(threshold, word, syntax_argument(word), builder->error))
			return false;
	return threshold_check(threshold, builder->error);
}

static bool threshold_parse(struct builder *builder, char *value)
{
	return option_parse(builder, value, THRESHOLD_TYPE_UNSET, &builder->program.threshold);
}

static bool detection_filter_parse(struct builder *builder, char *value)
{
	return option_parse(builder, value, THRESHOLD_TYPE_DETECTION, &builder->program.detection_filter);
}

const struct keyword threshold_keywords[] = {
	{ "threshold", IN_SURICATA | IN_SNORT2, TAKES_VALUE, threshold_parse,
	  "log only some matches in a period" },
	{ "detection_filter", IN_ALL, TAKES_VALUE, detection_filter_parse,
	  "fire only past a count in a period" },
	{ 0 },
};
