/* `threshold` and `detection_filter`. A period begins with the first match after the last one ended. */
#include "match/tally.h"
#include "rules/keywords.h"

#define THRESHOLD_TYPES "limit threshold both"
enum threshold_type { TYPE_LIMIT, TYPE_THRESHOLD, TYPE_BOTH, TYPE_DETECTION };

#define TRACK_KINDS "by_src by_dst by_both by_rule by_flow"
enum track { TRACK_SOURCE, TRACK_DESTINATION, TRACK_PAIR, TRACK_RULE, TRACK_FLOW };

enum { MS_PER_SECOND = 1000 };

struct threshold {
	int type, track;
	int64_t count, seconds;
};

static struct tally threshold_next(struct tally tally, const void *argument, uint64_t now_ms)
{
	const struct threshold *threshold = argument;
	if (!tally.count)
		return (struct tally){ now_ms + threshold->seconds * MS_PER_SECOND, 1 };
	if (threshold->type == TYPE_THRESHOLD && tally.count >= threshold->count)
		tally.count = 1;
	else if (tally.count <= threshold->count)
		tally.count++;
	return tally;
}

static struct tally_key threshold_key(const struct threshold *threshold, const struct rule *rule,
				      const struct match *match)
{
	struct tally_key key = { 0 };
	if (threshold->track == TRACK_SOURCE || threshold->track == TRACK_DESTINATION)
		key.addresses[0] = threshold->track == TRACK_SOURCE ? match->source : match->destination;
	else if (threshold->track == TRACK_FLOW && match->flow)
		key.addresses[0] = flow_id(match->flow);
	else if (threshold->track != TRACK_RULE)
		key = tally_pair(match);
	key.name = (uint64_t)rule->gid << 32 | rule->sid;
	key.detail = (uint64_t)rule->node << 16 | threshold->type << 8 | threshold->track;
	return key;
}

static enum threshold_result threshold_count(const struct threshold *threshold, const struct rule *rule,
					     const struct match *match)
{
	if (!threshold)
		return THRESHOLD_FIRE;
	struct tally_key key = threshold_key(threshold, rule, match);
	int64_t count = tally_update(match, TALLY_THRESHOLDS, &key, threshold_next, threshold).count;
	if (threshold->type == TYPE_DETECTION)
		return count > threshold->count ? THRESHOLD_FIRE : THRESHOLD_BELOW;
	if (count > threshold->count)
		return THRESHOLD_QUIET;
	return threshold->type == TYPE_LIMIT || count == threshold->count ? THRESHOLD_FIRE : THRESHOLD_BELOW;
}

enum threshold_result match_threshold(const struct rule *rule, struct match *match, enum action *action)
{
	if (threshold_count(rule->program->detection_filter, rule, match) == THRESHOLD_BELOW)
		return THRESHOLD_BELOW;
	return threshold_count(rule->program->threshold, rule, match);
}

static bool word_parse(struct builder *builder, struct threshold *threshold, const char *word,
		       const char *argument)
{
	if (syntax_is(word, "count"))
		return syntax_number(argument, 1, TALLY_COUNT_MOST - 1, &threshold->count, builder->error);
	if (syntax_is(word, "seconds"))
		return syntax_number(argument, 0, UINT32_MAX, &threshold->seconds, builder->error);
	if (syntax_is(word, "track"))
		return (threshold->track = syntax_choice(argument, TRACK_KINDS)) >= 0 ||
		       REFUSE(builder, "`track` takes one of " TRACK_KINDS);
	if (syntax_is(word, "type") && threshold->type != TYPE_DETECTION)
		return (threshold->type = syntax_choice(argument, THRESHOLD_TYPES)) >= 0 ||
		       REFUSE(builder, "`type` takes one of " THRESHOLD_TYPES);
	return REFUSE(builder, "unknown word `%.40s`", word);
}

static bool rate_parse(struct builder *builder, char *value, int type, const struct threshold **place)
{
	struct threshold *threshold = BUILDER_NEW(builder, struct threshold);
	*threshold = (struct threshold){ type, -1, -1, -1 };
	if (*place)
		return REFUSE(builder, "the rule has two");
	*place = threshold;
	for (char *word; (word = syntax_next(&value, ","));)
		if (!word_parse(builder, threshold, word, syntax_argument(word)))
			return false;
	if (threshold->type < 0 || threshold->track < 0 || threshold->count < 0 || threshold->seconds < 0)
		return REFUSE(builder, "it needs %strack, count and seconds", type < 0 ? "type, " : "");
	return true;
}

static bool threshold_parse(struct builder *builder, char *value)
{
	return rate_parse(builder, value, -1, &builder->program.threshold);
}

static bool detection_filter_parse(struct builder *builder, char *value)
{
	return rate_parse(builder, value, TYPE_DETECTION, &builder->program.detection_filter);
}

const struct keyword threshold_keywords[] = {
	{ "threshold", IN_SURICATA | IN_SNORT2, TAKES_VALUE, threshold_parse,
	  "log only some matches in a period" },
	{ "detection_filter", IN_ALL, TAKES_VALUE, detection_filter_parse,
	  "fire only past a count in a period" },
	{ 0 },
};
