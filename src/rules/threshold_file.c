/* threshold.config, as Suricata and Snort 2 write it. */
#include "rules/threshold_file.h"

#include "base/heap.h"
#include "rules/loader.h"

#define LINE_WORDS "gen_id sig_id type track count seconds ip apply_to new_action timeout"

enum { MAX_TEXT_BYTES = 512 };

/* The place in `words` of the first word of the text, or -1. */
static int first_word_choice(const char *text, const char *words)
{
	char word[sizeof "new_action."] = "";
	text += strspn(text, BLANKS);
	memcpy(word, text, min_u64(strcspn(text, "," BLANKS), sizeof word - 1));
	return syntax_choice(word, words);
}

/* As syntax_next(), but a list of addresses stays whole, with or without brackets. */
static char *next_item(char **rest)
{
	char *item = *rest, *at = item;
	if (!item)
		return NULL;
	bool is_list = first_word_choice(item, "ip apply_to") >= 0;
	while (*(at = strchrnul(at, ',')) && is_list && first_word_choice(at + 1, LINE_WORDS) < 0)
		at++;
	*rest = *at ? at + 1 : NULL;
	*at = '\0';
	return syntax_trim(item);
}

static bool rate_word_parse(struct threshold_line *line, const char *word, const char *argument,
			    struct error *error)
{
	if (syntax_is(word, "timeout"))
		return syntax_number(argument, 0, UINT32_MAX, &line->threshold->timeout, error);
	const struct action_name *name = action_named(span_of(argument));
	if (!name)
		return error_set(error, "`new_action` takes one of alert drop reject pass");
	line->threshold->new_action = name->action;
	line->has_action = true;
	return true;
}

static bool word_parse(struct rule_loader *loader, struct threshold_line *line, char *word,
		       struct error *error)
{
	struct threshold *threshold = line->threshold;
	const char *argument = syntax_argument(word);
	bool is_rate = threshold->type == THRESHOLD_TYPE_RATE;
	bool is_suppression = threshold->type == THRESHOLD_TYPE_SUPPRESS;
	if (syntax_is(word, "gen_id sig_id"))
		return syntax_number(argument, 0, UINT32_MAX,
				     syntax_is(word, "gen_id") ? &line->gid : &line->sid, error);
	if ((is_suppression && syntax_is(word, "ip")) || (is_rate && syntax_is(word, "apply_to")))
		return sets_addresses(&loader->sets, span_of(argument), &threshold->addresses, error);
	if (is_rate && syntax_is(word, "new_action timeout"))
		return rate_word_parse(line, word, argument, error);
	if (is_suppression && syntax_is(word, "track") && syntax_is(argument, "by_either"))
		threshold->track = TRACK_EITHER;
	else if (!is_rate && syntax_is(word, "count") && syntax_is(argument, "-1"))
		line->lifts = true;
	else
		return threshold_word_parse(threshold, word, argument, error);
	return true;
}

static bool line_check(const struct threshold_line *line, bool has_addresses, struct error *error)
{
	const struct threshold *threshold = line->threshold;
	if (line->gid < 0 || line->sid < 0)
		return error_set(error, "it needs gen_id and sig_id");
	if (!line->gid && line->sid)
		return error_set(error, "gen_id 0 goes only with sig_id 0");
	if (threshold->type == THRESHOLD_TYPE_SUPPRESS)
		return (threshold->track != TRACK_UNSET) == has_addresses ||
		       error_set(error, "give both `track` and `ip`, or neither");
	if (threshold->type == THRESHOLD_TYPE_RATE && (!line->has_action || threshold->timeout < 0))
		return error_set(error, "it needs new_action and timeout");
	return line->lifts || threshold_check(threshold, error);
}

static bool take_line(struct rule_loader *loader, char *text, const char *origin, void *user,
		      struct error *error)
{
	static const enum threshold_type types[] = { THRESHOLD_TYPE_UNSET, THRESHOLD_TYPE_UNSET,
						     THRESHOLD_TYPE_RATE, THRESHOLD_TYPE_SUPPRESS };
	struct pool *pool = &loader->shared.storage->pool;
	char quoted[MAX_TEXT_BYTES];
	snprintf(quoted, sizeof quoted, "%s: %s", origin, text);
	char *rest = syntax_argument(text);
	int kind = syntax_choice(text, "threshold event_filter rate_filter suppress");
	if (kind < 0)
		return error_set(error, "`%.40s` is not suppress, threshold, event_filter or rate_filter",
				 text);

	struct threshold_line *line = APPEND(loader->tuning.lines, loader->tuning.line_count);
	*line = (struct threshold_line){ -1, -1, POOL_NEW(pool, struct threshold), .origin = origin };
	*line->threshold = threshold_blank(types[kind], span_of(pool_string(pool, quoted)));
	line->threshold->order = loader->tuning.line_count;
	uint64_t given = 0;
	for (char *word; (word = next_item(&rest));) {
		int choice = first_word_choice(word, LINE_WORDS);
		if (*word && !word_parse(loader, line, word, error))
			return false;
		if (choice >= 0 && given & BIT(choice))
			return error_set(error, "`%s` is given twice", word);
		given |= choice >= 0 ? BIT(choice) : 0;
	}
	return line_check(line, given & BIT(first_word_choice("ip", LINE_WORDS)), error);
}

bool threshold_file_read(struct rule_loader *loader, const char *path, struct error *error)
{
	if (!tuning_read_lines(loader, path, take_line, NULL, error))
		return false;
	threshold_scopes_index(loader);
	return true;
}
