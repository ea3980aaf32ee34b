/* Turns rules on, off, to drop or to alert, as the settings say. */
#include <limits.h>
#include <stdlib.h>

#include "base/heap.h"
#include "protocol/choice.h"
#include "rules/loader.h"
#include "rules/text.h"

/* A regular expression may hold a #, so its comment begins after a blank. */
static char *comment_find(char *line)
{
	char *comment = strchrnul(line, '#');

	if (span_starts_nocase(span_trim(span_of(line)), SPAN("re:")))
		while (*comment && !is_blank(comment[-1]))
			comment = strchrnul(comment + 1, '#');
	return comment;
}

static bool lines_take(struct rule_loader *loader, const char *path, char *rest, tuning_line_fn *take,
		       void *user, struct error *error)
{
	for (unsigned number = 1; rest; number++) {
		char origin[PATH_MAX];
		snprintf(origin, sizeof origin, "%s:%u", path, number);
		char *line = strsep(&rest, "\n");
		for (char *piece = line;; number++) {
			char *comment = comment_find(piece);
			memset(comment, ' ', strlen(comment));
			char *slash = strrchr(piece, '\\');
			if (!rest || !slash || slash[1 + strspn(slash + 1, BLANKS)])
				break;
			/* A backslash at the end joins the next line to this one. */
			memset(slash, ' ', (size_t)(rest - slash));
			piece = strsep(&rest, "\n");
		}
		line = syntax_trim(line);
		if (*line && !take(loader, line, pool_string(&loader->pool, origin), user, error))
			return error_prefix(error, "%s: ", origin);
	}
	return true;
}

bool tuning_read_lines(struct rule_loader *loader, const char *path, tuning_line_fn *take, void *user,
		       struct error *error)
{
	size_t len;
	char *text = loader_read_file(loader, path, &len, error);
	bool ok = text && text_clean_lines(path, text, len, error) &&
		  lines_take(loader, path, text, take, user, error);
	free(text);
	return ok;
}

bool rule_loader_tuning(struct rule_loader *loader, const struct settings *settings, struct error *error)
{
	const char *const lists[CHANGES] = { settings->rules_enable, settings->rules_disable,
					     settings->rules_alert, settings->rules_drop };
	for (enum change change = 0; change < CHANGES; change++)
		if (!selectors_parse(loader, change, lists[change], error))
			return false;
	struct protocol_choice choice;
	if (!protocol_choice_read(&choice, settings, error) ||
	    !action_order_parse(&loader->tuning, settings->action_order, error))
		return false;
	loader->tuning.protocols_off = protocol_choice_off(&choice);
	return !*settings->threshold_file || threshold_file_read(loader, settings->threshold_file, error);
}

/* 1 if the first change wins, -1 if the second does, 0 if neither names the rule. The first wins a tie. */
static int contest(struct tuning *tuning, enum change first, enum change second, const struct rule *rule)
{
	enum rank first_rank = selectors_rank(tuning, first, rule);
	enum rank second_rank = selectors_rank(tuning, second, rule);
	return second_rank > first_rank ? -1 : first_rank != RANK_NONE;
}

static char *value_of(struct pool *pool, const struct statement *statement, const char *name)
{
	struct span value = statement_value(statement, name);
	return value.data ? pool_copy(pool, value.data, value.len) : NULL;
}

/* Fills in only what selectors read, since compiling every rule that is commented out would take long. */
static bool is_to_enable(struct rule_loader *loader, struct pool *pool, const char *file,
			 const struct statement *statement)
{
	const char *gid = value_of(pool, statement, "gid"), *sid = value_of(pool, statement, "sid");
	if (statement->fault || !sid)
		return false;
	struct rule_metadata metadata[MAX_METADATA];
	struct rule rule = { .gid = gid ? strtoul(gid, NULL, 10) : 1,
			     .sid = strtoul(sid, NULL, 10),
			     .classtype = value_of(pool, statement, "classtype"),
			     .metadata = metadata,
			     .text = pool_copy(pool, statement->text.data, statement->text.len),
			     .file = file };
	for (size_t i = 0; i < statement->option_count; i++) {
		const struct statement_option *option = &statement->options[i];
		char *rest = span_equal_nocase(option->name, SPAN("metadata")) && option->value.len
				     ? pool_copy(pool, option->value.data, option->value.len)
				     : NULL;
		for (char *key; rule.metadata_count < MAX_METADATA && (key = syntax_next(&rest, ","));)
			metadata[rule.metadata_count++] = (struct rule_metadata){ key, syntax_argument(key) };
	}
	return contest(&loader->tuning, CHANGE_ENABLE, CHANGE_DISABLE, &rule) > 0;
}

/* The comments that look like rules, without their #, each on its own line; all else is left out. */
static char *commented_rules(const char *text, size_t len, size_t *kept_len, size_t **starts)
{
	char *kept;
	FILE *out = heap_stream(&kept, kept_len);
	size_t count = 0;
	for (const char *line = text, *end; line < text + len; line = end + 1) {
		end = line + strcspn(line, "\r\n");
		struct span body = { (const uint8_t *)line, (size_t)(end - line) };
		if (span_starts(body, BYTE_ORDER_MARK))
			span_take(&body, BYTE_ORDER_MARK.len);
		body = span_trim(body);
		if (!span_starts(body, SPAN("#")) || body.data[body.len - 1] != ')')
			continue;
		size_t start = (size_t)((const char *)span_take(&body, 1) - text);
		struct span words = body;
		if (!action_named(span_word(&words)))
			continue;
		*APPEND(*starts, count) = start;
		fprintf(out, "%.*s\n", SPAN_ARGS(body));
	}
	fclose(out);
	return kept;
}

void tuning_uncomment(struct rule_loader *loader, const char *file, char *text, size_t len)
{
	if (!selectors_exist(&loader->tuning, CHANGE_ENABLE))
		return;
	size_t kept_len, *starts = NULL;
	char *kept = commented_rules(text, len, &kept_len, &starts);
	struct pool pool = { 0 };
	struct reader *reader = reader_create((struct span){ (const uint8_t *)kept, kept_len });
	for (const struct statement *statement; starts && (statement = reader_next(reader));)
		if (is_to_enable(loader, &pool, file, statement))
			text[starts[statement->line - 1]] = ' ';
	reader_destroy(reader);
	pool_free(&pool);
	free(starts);
	free(kept);
}

static void entry_tune(struct rule_loader *loader, struct entry *entry)
{
	const struct rule *rule = &entry->rule;
	int on = contest(&loader->tuning, CHANGE_ENABLE, CHANGE_DISABLE, rule);
	int alerts = contest(&loader->tuning, CHANGE_ALERT, CHANGE_DROP, rule);
	entry->is_tuned_off = entry->is_on && on < 0;
	if (on)
		entry->is_on = on > 0;
	/* A rule that only sets a flowbit matches harmless traffic, and must not come to drop it. */
	enum action action = entry->action ? entry->action->action : rule->action;
	if (alerts < 0 && action == ACTION_ALERT && !(rule->flags & RULE_NO_ALERT))
		entry->action = action_named(SPAN("drop"));
	else if (alerts > 0 && action != ACTION_PASS)
		entry->action = action_named(SPAN("alert"));
	threshold_scopes_apply(loader, &entry->rule);
	if (entry->second && entry->second->part == PART_NO_FILE)
		threshold_scopes_apply(loader, entry->second);
}

/* A rule that rules.disable names, among those that write one flowbit. */
struct setter {
	struct entry *entry;
	struct setter *next;
};

static void **setters_of(struct dictionary *setters, const struct state_use *use)
{
	return dictionary_slot(setters, (struct span){ (const uint8_t *)&use->id, sizeof use->id });
}

static void setters_note(struct dictionary *setters, struct pool *pool, struct entry *entry)
{
	const struct rule_program *program = entry->rule.program;
	for (unsigned i = 0; i < program->state_use_count; i++) {
		if (!program->state_uses[i].writes)
			continue;
		void **first = setters_of(setters, &program->state_uses[i]);
		*first = POOL_COPY(pool, (&(struct setter){ entry, *first }), 1);
	}
}

/* Turns on, in silence, the setters of what a rule reads, and adds them to `readers`. */
static void setters_revive(struct dictionary *setters, const struct rule_program *program,
			   struct entry **readers, size_t *count)
{
	for (unsigned i = 0; i < program->state_use_count; i++) {
		if (program->state_uses[i].writes)
			continue;
		void **first = setters_of(setters, &program->state_uses[i]);
		for (const struct setter *setter = *first; setter; setter = setter->next) {
			struct entry *entry = setter->entry;
			if (entry->is_on)
				continue;
			entry->is_on = true;
			entry->action = action_named(SPAN("alert"));
			entry->rule.flags = (entry->rule.flags & ~RULE_BYPASS) | RULE_NO_ALERT;
			readers[(*count)++] = entry;
		}
		*first = NULL;
	}
}

/* Turning one rule off must not blind another, so one whose flowbit is read stays. */
static void setters_keep(struct rule_loader *loader)
{
	struct dictionary setters = { 0 };
	struct entry **readers = heap_zalloc(loader->entry_count, sizeof(struct entry *));
	size_t count = 0;
	for (size_t i = 0; i < loader->entry_count; i++) {
		struct entry *entry = loader->entries[i];
		if (entry->is_on)
			readers[count++] = entry;
		else if (entry->is_tuned_off)
			setters_note(&setters, &loader->pool, entry);
	}
	for (size_t i = 0; i < count; i++)
		setters_revive(&setters, readers[i]->rule.program, readers, &count);
	free(readers);
	dictionary_clear(&setters);
}

void tuning_apply(struct rule_loader *loader)
{
	for (size_t i = 0; i < loader->entry_count; i++)
		if (loader->entries[i]->has_rule)
			entry_tune(loader, loader->entries[i]);
	if (selectors_exist(&loader->tuning, CHANGE_DISABLE))
		setters_keep(loader);
	selectors_report_unused(loader);
	threshold_scopes_report_unused(loader);
}

void tuning_fini(struct tuning *tuning)
{
	selectors_fini(tuning);
	dictionary_clear(&tuning->scopes);
	free(tuning->lines);
}
