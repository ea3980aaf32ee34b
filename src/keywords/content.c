/* `content` and its modifiers: matching, parsing, and working out where the bytes can lie. */
#include "keywords/content.h"

#include <ctype.h>
#include <stdlib.h>

#include "keywords/builder.h"
#include "mspm/search.h"

enum { MAX_CONTENT_BYTES = 65535 };

/* The bytes that a content must lie in. */
struct search_range {
	int64_t from, to;
};

static struct search_range content_range(const struct content *content, const struct run *run)
{
	struct search_range range = { operand_offset(&content->bounds[BOUND_OFFSET], run), UNBOUNDED };
	if (content_has(content, BOUND_DEPTH))
		range.to = range.from + operand_offset(&content->bounds[BOUND_DEPTH], run);
	if (content_is_relative(content)) {
		int64_t from = run->at + operand_offset(&content->bounds[BOUND_DISTANCE], run);
		range.from = max_i64(range.from, from);
		if (content_has(content, BOUND_WITHIN))
			range.to =
				min_i64(range.to, from + operand_offset(&content->bounds[BOUND_WITHIN], run));
	}
	return range;
}

/* The first place in range that the step has not ruled out, or -1. */
static int64_t content_find(const struct content *content, struct run *run, struct search_range range)
{
	struct step *step = run->step;
	int64_t len = (int64_t)content->bytes.len;
	int64_t from = max_i64(range.from, content->at_end ? max_i64(run_end(run) - len, run_start(run))
							   : run_start(run));
	int64_t to = min_i64(range.to, run_end(run));
	if (from < step->tried_from || from > step->tried_to)
		step->tried_from = step->tried_to = from;
	from = step->tried_to;
	if (to - from < len)
		return -1;

	struct span bytes = run_bytes(run, from, to);
	const uint8_t *found = search_literal(bytes, content->bytes, content->nocase);
	step->tried_to = found ? from + (found - bytes.data) : to - len + 1;
	run->budget -= step->tried_to - from + len / 8;
	return found ? step->tried_to : -1;
}

static bool absence_test(const struct content *content, struct run *run, struct search_range range,
			 bool is_present)
{
	if (is_present)
		return content->at_end ? run_starved(run) : false;
	if (range.to <= run_end(run))
		return true;
	if (range.to < UNBOUNDED && run->view->end == VIEW_PAUSED)
		return run_starved(run);
	return run_holds_so_far(run);
}

bool content_test(const void *data, struct run *run)
{
	const struct content *content = data;
	struct search_range range = content_range(content, run);
	int64_t found = content_find(content, run, range);
	if (content->negated)
		return absence_test(content, run, range, found >= 0);
	if (found < 0)
		return false;
	/* The chain comes back here only if this place leads nowhere. */
	run->step->tried_to = found + 1;
	run->at = found + (int64_t)content->bytes.len;
	if (content->replacement)
		run->replace_at[content->replacement - 1] = found - run_start(run);
	return !content->at_end || run_holds_so_far(run);
}

/* Reads the digits up to the closing bar. */
static bool hex_read(struct builder *builder, char **text, uint8_t **out)
{
	int high = -1;
	for (; **text != '|'; ++*text) {
		int digit = hex_value(**text);
		if (digit < 0 && !is_blank(**text) && **text != ',')
			return REFUSE(builder, "only hexadecimal digits may follow a |, up to the next one");
		if (digit >= 0 && high >= 0)
			*(*out)++ = high << 4 | digit;
		if (digit >= 0)
			high = high < 0 ? digit : -1;
	}
	return high < 0 || REFUSE(builder, "a byte between bars has only one digit");
}

/* Reads a quoted string with |0d 0a| and backslash escapes. Leaves `text` at what follows it. */
static bool bytes_read(struct builder *builder, char **text, struct span *bytes)
{
	char *at = *text, *end = strrchr(at, '"');
	if (*at != '"' || end == at)
		return REFUSE(builder, "the value must be in quotes");
	*end = '\0';
	uint8_t *start = pool_alloc(builder->pool, end - at), *out = start;
	for (at++; *at; at++) {
		if (*at == '|') {
			at++;
			if (!hex_read(builder, &at, &out))
				return false;
			continue;
		}
		if (*at == '\\' && !ispunct((uint8_t) * ++at))
			return REFUSE(builder,
				      "a backslash escapes only punctuation; write \\\\ or |5c| for one");
		*out++ = *at;
	}
	*bytes = (struct span){ start, out - start };
	*text = syntax_trim(end + 1);
	return (bytes->len && bytes->len <= MAX_CONTENT_BYTES) ||
	       REFUSE(builder, "it must hold 1 to %d bytes", MAX_CONTENT_BYTES);
}

/* A bound that a variable gives could be anything from nothing up. */
static int64_t min_bound(const struct content *content, enum content_bound bound)
{
	return content->bounds[bound].variable ? 0 : content->bounds[bound].value;
}

static int64_t max_bound(const struct content *content, enum content_bound bound)
{
	bool is_length = bound == BOUND_DEPTH || bound == BOUND_WITHIN;
	if (content->bounds[bound].variable || (is_length && !content_has(content, bound)))
		return UNBOUNDED;
	return content->bounds[bound].value;
}

/* For a content that is relative to the literal before it. */
static void literal_tie(struct literal *literal, const struct content *content)
{
	int64_t least = min_bound(content, BOUND_DISTANCE);
	int64_t most = max_bound(content, BOUND_DISTANCE) + max_bound(content, BOUND_WITHIN) - literal->len;
	literal->follows = least >= 0;
	literal->is_tied = literal->follows && least <= most && most <= UINT16_MAX;
	literal->min_gap = (uint16_t)least;
	literal->max_gap = (uint16_t)most;
}

/* Notes where the content can start, and so where it leaves the cursor. */
static void content_place(const struct content *content, struct survey *survey)
{
	int64_t len = (int64_t)content->bytes.len;
	int64_t first = min_bound(content, BOUND_OFFSET);
	int64_t end = max_bound(content, BOUND_OFFSET) + max_bound(content, BOUND_DEPTH);
	if (content_is_relative(content)) {
		first = max_i64(first, survey->least + min_bound(content, BOUND_DISTANCE));
		end = min_i64(end, survey->most + max_bound(content, BOUND_DISTANCE) +
					   max_bound(content, BOUND_WITHIN));
	}
	first = min_i64(max_i64(first, 0), INT32_MAX);
	end = end > INT32_MAX ? UNBOUNDED : max_i64(end, first + len);

	struct literal *literal = survey_literal(survey, content->bytes, content->nocase);
	if (literal) {
		literal->first = first;
		literal->last = min_i64(end - len, LITERAL_ANYWHERE);
		literal->at_end = content->at_end;
		literal->fast_pattern = content->fast_pattern;
		if (content_is_relative(content) && survey->behind && survey->behind + 1 == literal)
			literal_tie(literal, content);
	}
	survey->least = first + len;
	survey->most = end;
	survey->behind = literal;
	survey->placed = true;
}

static int64_t content_extent(const struct content *content)
{
	bool is_relative = content_is_relative(content);
	return llabs(min_bound(content, is_relative ? BOUND_DISTANCE : BOUND_OFFSET)) +
	       max_i64(min_bound(content, is_relative ? BOUND_WITHIN : BOUND_DEPTH),
		       (int64_t)content->bytes.len);
}

static bool content_survey(struct draft *draft, struct survey *survey)
{
	const struct content *content = draft->data;
	if (content->replacement && (survey->left || survey->source->buffer.source != SOURCE_PAYLOAD))
		return REFUSE(survey->builder,
			      "replace: only a content on the packet's payload can be replaced");

	if (content_has(content, BOUND_DEPTH) || max_bound(content, BOUND_OFFSET))
		draft->traits |= OPTION_FROM_START;
	if (content->negated || content->at_end)
		draft->traits |= OPTION_END_SENSITIVE;
	draft->extent = content_extent(content);
	if (!content->negated)
		content_place(content, survey);
	return true;
}

/* Leaves `value` at what follows the quotes. */
static struct content *content_add(struct builder *builder, unsigned chain, char **value)
{
	struct content *content = BUILDER_NEW(builder, struct content);
	content->negated = syntax_negated(value);
	if (!bytes_read(builder, value, &content->bytes))
		return NULL;
	unsigned traits = content->negated ? 0 : OPTION_MOVES | OPTION_SEARCHES;
	builder->content = chain == (unsigned)NO_CHAIN
				   ? builder_option(builder, content_test, content, traits)
				   : builder_option_in(builder, chain, content_test, content, traits);
	builder->content->survey = content_survey;
	return content;
}

static struct content *last_content(struct builder *builder)
{
	if (builder->content)
		return builder->content->data;
	REFUSE(builder, "no content comes before it");
	return NULL;
}

static bool bound_set(struct builder *builder, enum content_bound bound, const char *text)
{
	struct content *content = last_content(builder);
	if (!content)
		return false;
	bool is_length = bound == BOUND_DEPTH || bound == BOUND_WITHIN;
	if (content_has(content, bound))
		return REFUSE(builder, "the content has it twice");
	content->given |= 1 << bound;
	if (content_is_relative(content))
		builder->content->traits |= OPTION_RELATIVE;
	struct operand *operand = &content->bounds[bound];
	if (!builder_operand(builder, text, is_length ? 0 : INT32_MIN, INT32_MAX, operand))
		return false;
	/* Snort takes a length of 0 as no limit. */
	if (is_length && !operand->variable && !operand->value && builder->rule->dialect != DIALECT_SURICATA)
		content->given &= ~(1 << bound);
	else if (is_length && !operand->variable && operand->value < (int64_t)content->bytes.len)
		return REFUSE(builder, "%s is less than the content's %zu bytes", text, content->bytes.len);
	return true;
}

/* Snort 3 writes modifiers after commas, inside the option. */
static bool suboptions_parse(struct builder *builder, struct content *content, char *text)
{
	if (*text && (*text != ',' || builder->rule->dialect != DIALECT_SNORT3))
		return REFUSE(builder,
			      "text follows the closing quote; if this is a Snort 3 rule, see --dialect");
	for (char *name; (name = syntax_next(&text, ","));) {
		const char *argument = syntax_argument(name);
		int bound = syntax_choice(name, "offset depth distance within");
		if (bound >= 0 && !bound_set(builder, bound, argument))
			return error_prefix(builder->error, "%s: ", name);
		if (bound < 0 &&
		    !syntax_is(name, "nocase fast_pattern fast_pattern_offset fast_pattern_length"))
			return REFUSE(builder, "unknown modifier `%.40s`", name);
		int64_t unused;
		if (bound < 0 && *argument &&
		    (syntax_is(name, "nocase fast_pattern") ||
		     !syntax_number(argument, 0, UINT16_MAX, &unused, builder->error)))
			return REFUSE(builder, "a comma or a semicolon is missing before `%.40s`", argument);
		content->nocase |= syntax_is(name, "nocase");
		content->fast_pattern |= syntax_is(name, "fast_pattern");
	}
	return true;
}

static bool content_parse(struct builder *builder, char *value)
{
	struct content *content = content_add(builder, NO_CHAIN, &value);
	return content && suboptions_parse(builder, content, value);
}

static bool field_content_parse(struct builder *builder, const struct source *source, char *value)
{
	struct content *content =
		source ? content_add(builder, builder_chain(builder, source), &value) : NULL;
	return content && suboptions_parse(builder, content, value);
}

static bool uricontent_parse(struct builder *builder, char *value)
{
	return field_content_parse(builder, field_uri(builder, false), value);
}

static bool nocase_content_parse(struct builder *builder, const char *field, char *value)
{
	if (!field_content_parse(builder, field_source_named(builder, field), value))
		return false;
	last_content(builder)->nocase = true;
	return true;
}

static bool filename_parse(struct builder *builder, char *value)
{
	return nocase_content_parse(builder, "file.name", value);
}

static bool filemagic_parse(struct builder *builder, char *value)
{
	return nocase_content_parse(builder, "file.magic", value);
}

static bool fileext_parse(struct builder *builder, char *value)
{
	if (!filename_parse(builder, value))
		return false;
	struct content *content = last_content(builder);
	uint8_t *dotted = pool_alloc(builder->pool, content->bytes.len + 1);
	dotted[0] = '.';
	memcpy(dotted + 1, content->bytes.data, content->bytes.len);
	content->bytes = (struct span){ dotted, content->bytes.len + 1 };
	content->at_end = true;
	return true;
}

static bool bound_parse(struct builder *builder, char *value)
{
	return bound_set(builder, *(const enum content_bound *)builder->keyword->data, syntax_unquote(value));
}

static bool nocase_parse(struct builder *builder, char *value)
{
	struct content *content = last_content(builder);
	if (content)
		content->nocase = true;
	return content;
}

static bool startswith_parse(struct builder *builder, char *value)
{
	struct content *content = last_content(builder);
	if (!content)
		return false;
	if (content_has(content, BOUND_OFFSET) || content_has(content, BOUND_DEPTH))
		return REFUSE(builder, "the content has an offset or a depth too");
	content->given |= 1 << BOUND_DEPTH;
	content->bounds[BOUND_DEPTH].value = (int64_t)content->bytes.len;
	return true;
}

static bool endswith_parse(struct builder *builder, char *value)
{
	struct content *content = last_content(builder);
	if (content)
		content->at_end = true;
	return content;
}

/* With `only`, Snort 2 leaves the content to its fast pattern search, which ignores case. */
static bool fast_pattern_parse(struct builder *builder, char *value)
{
	struct content *content = last_content(builder);
	if (!content)
		return false;
	content->fast_pattern = true;
	content->nocase |= syntax_is(value, "only") && builder->rule->dialect == DIALECT_SNORT2;
	int64_t part;
	return !*value || syntax_is(value, "only") ||
	       (syntax_number(syntax_next(&value, ","), 0, UINT16_MAX, &part, builder->error) &&
		syntax_number(value ? syntax_trim(value) : NULL, 0, UINT16_MAX, &part, builder->error));
}

static bool rawbytes_parse(struct builder *builder, char *value)
{
	if (!last_content(builder))
		return false;
	if (builder->rule->dialect == DIALECT_SNORT2)
		builder->content->chain = builder_chain(builder, builder_payload(builder));
	return true;
}

static bool replace_parse(struct builder *builder, char *value)
{
	struct content *content = last_content(builder);
	struct span bytes = { 0 };
	if (!content || !bytes_read(builder, &value, &bytes))
		return false;
	if (*value || content->negated || content->replacement || bytes.len != content->bytes.len)
		return REFUSE(builder,
			      "it must be as long as the content before it, which may not be negated");
	if (builder->program.replacement_count == MAX_REPLACEMENTS)
		return REFUSE(builder, "the rule has more than %d", MAX_REPLACEMENTS);
	builder->replacements[builder->program.replacement_count++] = bytes;
	content->replacement = builder->program.replacement_count;
	builder->rule->flags |= RULE_REPLACES | RULE_PACKET;
	return true;
}

#define IN_MODIFIER_DIALECTS (IN_SURICATA | IN_SNORT2)
#define BOUND(name, bound, help)                                                                             \
	{                                                                                                    \
		name, IN_MODIFIER_DIALECTS, TAKES_VALUE, bound_parse, help, &(const enum content_bound)      \
		{                                                                                            \
			bound                                                                                \
		}                                                                                            \
	}

const struct keyword content_keywords[] = {
	{ "content", IN_ALL, TAKES_VALUE, content_parse,
	  "bytes to find; in Snort 3, modifiers follow after commas" },
	{ "nocase", IN_MODIFIER_DIALECTS, TAKES_NOTHING, nocase_parse, "in either letter case" },
	BOUND("offset", BOUND_OFFSET, "bytes to skip from the start"),
	BOUND("depth", BOUND_DEPTH, "bytes to search from the offset"),
	BOUND("distance", BOUND_DISTANCE, "bytes to skip from the last match"),
	BOUND("within", BOUND_WITHIN, "bytes to search from the distance"),
	{ "startswith", IN_SURICATA, TAKES_NOTHING, startswith_parse, "at the buffer's start" },
	{ "endswith", IN_SURICATA, TAKES_NOTHING, endswith_parse, "at the buffer's end" },
	{ "fast_pattern", IN_MODIFIER_DIALECTS, TAKES_EITHER, fast_pattern_parse,
	  "a hint that the content is rare" },
	{ "rawbytes", IN_MODIFIER_DIALECTS, TAKES_NOTHING, rawbytes_parse, "on the payload as it came" },
	{ "replace", IN_ALL, TAKES_VALUE, replace_parse, "rewrite the content in the packet" },
	{ "uricontent", IN_MODIFIER_DIALECTS, TAKES_VALUE, uricontent_parse,
	  "a content on the normalised URI" },
	{ "filename", IN_SURICATA, TAKES_VALUE, filename_parse, "part of a file's name, in either case" },
	{ "filemagic", IN_SURICATA, TAKES_VALUE, filemagic_parse,
	  "part of libmagic's description of a file, in either case" },
	{ "fileext", IN_SURICATA, TAKES_VALUE, fileext_parse, "a file's extension, in either case" },
	{ 0 },
};
