/* threshold.config, as Suricata and Snort 2 write it. */
#include "match/threshold.h"
#include "rules/loader.h"
#include "weir/heap.h"

enum { TEXT_BYTES_MOST = 512 };

struct threshold_line {
	int64_t gid, sid; /* 0 for all */
	struct threshold *threshold;
	bool has_action;
	bool lifts; /* Snort's `count -1`: the rule is to have no threshold */
	bool is_used;
	const char *origin;
};

/* As syntax_next(), but a list of addresses in brackets stays whole. */
static char *next_item(char **rest)
{
	char *item = *rest, *at = item;
	if (!item)
		return NULL;
	for (int depth = 0; *at && (*at != ',' || depth); at++)
		depth += (*at == '[') - (*at == ']');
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
		return sets_addresses(&loader->shared.sets, span_of(argument), &threshold->addresses, error);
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

static bool line_check(const struct threshold_line *line, struct error *error)
{
	const struct threshold *threshold = line->threshold;
	if (line->gid < 0 || line->sid < 0)
		return error_set(error, "it needs gen_id and sig_id");
	if (!line->gid && line->sid)
		return error_set(error, "gen_id 0 goes only with sig_id 0");
	if (threshold->type == THRESHOLD_TYPE_SUPPRESS)
		return (threshold->track == TRACK_UNSET) == !threshold->addresses ||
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
	char quoted[TEXT_BYTES_MOST];
	snprintf(quoted, sizeof quoted, "%s: %s", origin, text);
	char *rest = syntax_argument(text);
	int kind = syntax_choice(text, "threshold event_filter rate_filter suppress");
	if (kind < 0)
		return error_set(error, "`%.40s` is not suppress, threshold, event_filter or rate_filter",
				 text);

	struct threshold_line *line = APPEND(loader->tuning.lines, loader->tuning.line_count);
	*line = (struct threshold_line){ -1, -1, POOL_NEW(pool, struct threshold), .origin = origin };
	*line->threshold = threshold_blank(types[kind], span_of(pool_string(pool, quoted)));
	for (char *word; (word = next_item(&rest));)
		if (*word && !word_parse(loader, line, word, error))
			return false;
	return line_check(line, error);
}

bool threshold_file_read(struct rule_loader *loader, const char *path, struct error *error)
{
	return tuning_read_lines(loader, path, take_line, NULL, error);
}

static int precision(const struct threshold_line *line)
{
	return (line->gid != 0) + (line->sid != 0);
}

/* A line for the rule's sid replaces its own threshold, and in Suricata its detection_filter. Others do not.
 */
static void threshold_set(struct pool *pool, struct rule *rule, const struct threshold_line *line)
{
	struct rule_program *program = rule->program;
	bool is_suricata = rule->dialect == DIALECT_SURICATA;
	if (!line->sid && (program->threshold || (is_suricata && program->detection_filter)))
		return;
	struct threshold *threshold = POOL_COPY(pool, line->threshold, 1);
	threshold->only_quiets = !is_suricata;
	program->threshold = line->lifts ? NULL : threshold;
	if (is_suricata)
		program->detection_filter = NULL;
}

void threshold_file_apply(struct rule_loader *loader, struct rule *rule)
{
	struct pool *pool = &loader->shared.storage->pool;
	const struct threshold_line *chosen = NULL;
	const struct threshold_link **tail = &rule->program->filters;
	for (size_t i = 0; i < loader->tuning.line_count; i++) {
		struct threshold_line *line = &loader->tuning.lines[i];
		if ((line->sid && line->sid != rule->sid) || (line->gid && line->gid != rule->gid))
			continue;
		line->is_used = true;
		if (line->threshold->type >= THRESHOLD_TYPE_RATE) {
			struct threshold_link *link = POOL_NEW(pool, struct threshold_link);
			link->threshold = line->threshold;
			*tail = link;
			tail = &link->next;
		} else if (!chosen || precision(line) >= precision(chosen)) {
			chosen = line;
		}
	}
	if (chosen)
		threshold_set(pool, rule, chosen);
}

void threshold_file_report_unused(struct rule_loader *loader)
{
	for (size_t i = 0; i < loader->tuning.line_count; i++)
		if (!loader->tuning.lines[i].is_used)
			loader_report(loader, "%s: the line names no rule", loader->tuning.lines[i].origin);
}
