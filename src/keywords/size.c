/* How long a buffer is, or how much of it is left. */
#include "keywords/builder.h"

struct size {
	struct range range;
	bool relative;
};

struct data_at {
	struct operand offset;
	int64_t extra; /* bytes that must follow the offset */
	bool negated, relative;
};

static bool size_test(const void *data, struct run *run)
{
	const struct size *size = data;
	const struct range *range = &size->range;
	uint64_t len = run_end(run) - (size->relative ? run->at : 0);
	bool is_settled =
		!range->ignored && (len > range->most || (len >= range->least && range->most == UINT64_MAX));
	if (range_has(range, len))
		return is_settled || run_holds_so_far(run);
	return is_settled ? false : run_starved(run);
}

static bool size_survey(struct draft *draft, struct survey *survey)
{
	const struct size *size = draft->data;
	if (!size->relative && range_is_interval(&size->range) && !survey->left)
		survey->max_size = min_u64(survey->max_size, size->range.most);
	return true;
}

/* With no `source`, it is of the sticky buffer. */
static bool size_add(struct builder *builder, const struct source *source, char *text, bool relative)
{
	struct size *size = BUILDER_NEW(builder, struct size);
	enum dialect dialect = builder->rule->dialect;
	if (!range_parse(text, dialect, dialect == DIALECT_SNORT2, &size->range, builder->error))
		return false;
	size->relative = relative;
	unsigned traits = relative ? OPTION_RELATIVE : OPTION_FROM_START;
	if (!range_is_interval(&size->range) || size->range.most != UINT64_MAX)
		traits |= OPTION_END_SENSITIVE;
	struct draft *draft =
		source ? builder_option_in(builder, builder_chain(builder, source), size_test, size, traits)
		       : builder_option(builder, size_test, size, traits);
	draft->survey = size_survey;
	return true;
}

static bool bsize_parse(struct builder *builder, char *value)
{
	char *range = strsep(&value, ",");
	if (value && !syntax_is(syntax_trim(value), "relative"))
		return REFUSE(builder, "only `relative` may follow the length");
	return size_add(builder, NULL, range, value);
}

static bool urilen_parse(struct builder *builder, char *value)
{
	char *range = strsep(&value, ",");
	int is_raw = value ? syntax_choice(syntax_trim(value), "norm raw")
			   : builder->rule->dialect == DIALECT_SNORT2;
	if (is_raw < 0)
		return REFUSE(builder, "only `norm` or `raw` may follow the length");
	const struct source *source = field_uri(builder, is_raw);
	return source && size_add(builder, source, range, false);
}

static bool data_at_test(const void *data, struct run *run)
{
	const struct data_at *test = data;
	int64_t lacking = (test->relative ? run->at : 0) + operand_offset(&test->offset, run) + test->extra -
			  run_end(run);
	if (lacking <= 0)
		return !test->negated;
	return test->negated ? run_holds_so_far(run) : run_lacks(run, lacking);
}

/* Before `endswith`, this was how to say it. */
static bool data_at_survey(struct draft *draft, struct survey *survey)
{
	const struct data_at *test = draft->data;
	if (survey->behind && test->negated && test->relative && !test->offset.variable &&
	    test->offset.value + test->extra == 1)
		survey->behind->at_end = true;
	return true;
}

static bool isdataat_parse(struct builder *builder, char *value)
{
	struct data_at *test = BUILDER_NEW(builder, struct data_at);
	bool is_raw = false;
	test->negated = syntax_negated(&value);
	if (!builder_operand(builder, syntax_next(&value, ","), 0, INT32_MAX, &test->offset))
		return false;
	for (const char *word; (word = syntax_next(&value, ","));) {
		if (!syntax_is(word, "relative rawbytes"))
			return REFUSE(builder, "unknown word `%.40s`", word);
		test->relative |= syntax_is(word, "relative");
		is_raw |= syntax_is(word, "rawbytes") && builder->rule->dialect == DIALECT_SNORT2;
	}
	/* Suricata counts a relative offset from 1, and every other from 0. */
	test->extra = !test->relative || builder->rule->dialect != DIALECT_SURICATA;
	unsigned traits = (test->relative ? OPTION_RELATIVE : OPTION_FROM_START) |
			  (test->negated ? OPTION_END_SENSITIVE : 0);
	struct draft *draft =
		is_raw ? builder_option_in(builder, builder_chain(builder, builder_payload(builder)),
					   data_at_test, test, traits)
		       : builder_follower(builder, data_at_test, test, traits);
	draft->survey = data_at_survey;
	draft->extent = test->offset.variable ? 0 : test->offset.value;
	return true;
}

const struct keyword size_keywords[] = {
	{ "isdataat", IN_ALL, TAKES_VALUE, isdataat_parse, "whether the buffer reaches an offset" },
	{ "bsize", IN_SURICATA, TAKES_VALUE, bsize_parse, "the buffer's length" },
	{ "bufferlen", IN_SNORT3, TAKES_VALUE, bsize_parse, "the buffer's length, or what is left of it" },
	{ "urilen", IN_SURICATA | IN_SNORT2, TAKES_VALUE, urilen_parse, "the URI's length, `norm` or `raw`" },
	{ 0 },
};
