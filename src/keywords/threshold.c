/* `threshold` and `detection_filter`. verdict/threshold.c counts the matches. */
#include "keywords/threshold.h"

#include "keywords/builder.h"
#include "keywords/threshold_table.h"

#define THRESHOLD_TYPES "limit threshold both backoff"
#define TRACK_KINDS "by_src by_dst by_both by_rule by_flow"

bool threshold_word_parse(struct threshold *threshold, const char *word, const char *argument,
			  struct error *error)
{
	if (syntax_is(word, "count"))
		return syntax_number(argument, 1, MAX_ENTRY_COUNT - 1, &threshold->count, error);
	if (syntax_is(word, "seconds"))
		return syntax_number(argument, 0, UINT32_MAX, &threshold->seconds, error);
	if (syntax_is(word, "multiplier"))
		return syntax_number(argument, 2, UINT32_MAX, &threshold->multiplier, error);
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
	if (threshold->type == THRESHOLD_TYPE_BACKOFF || threshold->multiplier)
		return (threshold->type == THRESHOLD_TYPE_BACKOFF && threshold->track == TRACK_FLOW &&
			threshold->count > 0 && threshold->multiplier && threshold->seconds < 0) ||
		       error_set(error, "a backoff takes type backoff, track by_flow, count and multiplier");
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

bool rule_counts_matches(const struct rule *rule)
{
	return rule->program->threshold || rule->program->detection_filter ||
	       rule->flags & RULE_RATE_FILTERED;
}
