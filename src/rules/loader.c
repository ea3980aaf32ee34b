/* Statements into rules. A statement that cannot be honoured is reported and skipped; the rest still load. */
#include "rules/loader.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/heap.h"
#include "keywords/parts.h"
#include "keywords/regex/regex.h"
#include "keywords/table.h"
#include "protocol/events.h"
#include "rules/classes.h"
#include "rules/dialect.h"
#include "rules/punctuation.h"
#include "rules/text.h"

enum { MAX_REPORT_BYTES = 2048, MAX_ORIGIN_BYTES = 256 };

struct rule_loader *rule_loader_create(rule_report_fn *report, void *user)
{
	struct rule_loader *loader = heap_zalloc(1, sizeof *loader);
	struct builder_shared *shared = &loader->shared;
	loader->report = report;
	loader->user = user;
	loader->builder = heap_zalloc(1, sizeof *loader->builder);
	loader->builder->shared = shared;
	shared->storage = heap_zalloc(1, sizeof *shared->storage);
	shared->storage->catalog =
		(struct catalog){ .settings = &settings_default, .report = report, .user = user };
	sets_init(&loader->sets, &shared->storage->pool);
	keywords_index(&shared->keywords, &loader->pool);
	classes_preset(shared);
	loader->digest = EVP_MD_CTX_new();
	if (!loader->digest || !EVP_DigestInit(loader->digest, EVP_sha256()))
		heap_exhausted();
	return loader;
}

bool rule_loader_datasets(struct rule_loader *loader, const struct settings *settings,
			  const struct rule_list *in_force, struct error *error)
{
	struct catalog *catalog = &loader->shared.storage->catalog;
	catalog->settings = settings;
	catalog->previous = in_force ? in_force->catalog : NULL;
	return catalog_configure(catalog, error);
}

static void storage_destroy(struct rule_storage *storage)
{
	if (!storage)
		return;
	for (size_t i = 0; i < storage->regex_count; i++)
		regex_free(storage->regexes[i]);
	free(storage->regexes);
	catalog_fini(&storage->catalog);
	pool_free(&storage->pool);
	free(storage);
}

void rule_loader_destroy(struct rule_loader *loader)
{
	if (!loader)
		return;
	free(loader->copy.bytes);
	struct builder_shared *shared = &loader->shared;
	struct dictionary *dictionaries[] = { &shared->keywords,    &shared->classes,
					      &shared->sources,	    &shared->regexes,
					      &shared->state_names, &shared->flowbit_groups,
					      &loader->entry_by_id, &loader->paths_read };
	for (size_t i = 0; i < COUNT_OF(dictionaries); i++)
		dictionary_clear(dictionaries[i]);
	sets_fini(&loader->sets);
	storage_destroy(shared->storage);
	tuning_fini(&loader->tuning);
	pool_free(&loader->pool);
	EVP_MD_CTX_free(loader->digest);
	free(loader->refusals);
	free(loader->files);
	free(loader->entries);
	free(loader->turned_off);
	free(loader->builder);
	free(loader);
}

void rule_list_destroy(struct rule_list *list)
{
	if (!list)
		return;
	storage_destroy(list->storage);
	free((void *)list->copy.data);
	free(list->refusals);
	free(list->files);
	free(list->buffers);
	free(list->turned_off);
	free(list);
}

void rule_loader_variable(struct rule_loader *loader, const char *name, const char *value, const char *origin)
{
	sets_variable(&loader->sets, name, value, origin);
}

void rule_loader_node(struct rule_loader *loader, uint16_t node)
{
	loader_apply_states(loader);
	loader->shared.node = node;
	sets_begin_scope(&loader->sets);
	dictionary_clear(&loader->shared.flowbit_groups);
	dictionary_clear(&loader->paths_read);
}

void rule_loader_dialect(struct rule_loader *loader, enum dialect dialect)
{
	loader->has_dialect = true;
	loader->dialect = dialect;
}

void loader_report(struct rule_loader *loader, const char *format, ...)
{
	char text[MAX_REPORT_BYTES];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	for (char *at = text; *at; at++)
		if ((uint8_t)*at < ' ' || *at == '\x7f')
			*at = '?';
	if (loader->report)
		loader->report(loader->user, text);
}

static void skip(struct rule_loader *loader, struct rule_refusal refusal)
{
	refusal.reason = pool_string(&loader->shared.storage->pool, refusal.reason);
	*APPEND(loader->refusals, loader->refused) = refusal;
	if (refusal.sid)
		loader_report(loader, "%s:%u: sid %u: %s", refusal.file, refusal.line, refusal.sid,
			      refusal.reason);
	else
		loader_report(loader, "%s:%u: %s", refusal.file, refusal.line, refusal.reason);
}

void loader_note_off(struct rule_loader *loader, const struct rule *rule, const char *reason)
{
	*APPEND(loader->turned_off, loader->disabled) =
		(struct rule_refusal){ rule->file, reason, rule->line, rule->sid };
}

/* Works on the text, because a rule that is refused may not split into options. */
static void sid_guess(struct rule_refusal *refusal)
{
	unsigned found = 0;
	bool is_whole = false;
	for (const char *at = refusal->text; (at = strcasestr(at, "sid")); at++) {
		const char *colon = at + strlen("sid") + strspn(at + strlen("sid"), BLANKS);
		if (*colon != ':' || (at > refusal->text && isalnum((uint8_t)at[-1])) || found++)
			continue;
		char *end;
		refusal->sid = strtoul(colon + 1, &end, 10);
		end += strspn(end, BLANKS);
		is_whole = refusal->sid && (*end == ';' || *end == ')');
	}
	/* A rule that was cut off may have another joined to it. */
	const char *arrow = strstr(refusal->text, " -> ");
	refusal->is_identified = found == 1 && is_whole && !(arrow && strstr(arrow + 1, " -> "));
}

static void statement_skip(struct rule_loader *loader, const char *file, const struct statement *statement,
			   const char *reason)
{
	struct rule_refusal refusal = { file, reason, statement->line, .node = loader->shared.node };
	refusal.text = pool_copy(&loader->shared.storage->pool, statement->text.data, statement->text.len);
	sid_guess(&refusal);
	struct error both;
	if (strstr(refusal.text, NO_BREAK_SPACE)) {
		error_set(&both, "it has no-break spaces, as web pages make them: %.400s", reason);
		refusal.reason = both.text;
	}
	skip(loader, refusal);
}

static struct entry *entry_get(struct rule_loader *loader, uint32_t gid, uint32_t sid)
{
	uint32_t id[] = { gid, sid, loader->shared.node };
	void **slot = dictionary_slot(&loader->entry_by_id, (struct span){ (const uint8_t *)id, sizeof id });
	if (!*slot) {
		*slot = POOL_NEW(&loader->pool, struct entry);
		loader->entries = heap_grow(loader->entries, loader->entry_count, sizeof(struct entry *));
		loader->entries[loader->entry_count++] = *slot;
	}
	return *slot;
}

/* With the message as well as the sid in common, the sid is no slip. */
static bool is_same_rule(const struct rule *a, const struct rule *b)
{
	return a->message && b->message && *a->message && !strcmp(a->message, b->message);
}

/* Of two rules with one sid the higher revision stays, or else the first. */
static void rule_keep(struct rule_loader *loader, const struct rule *rule, struct rule *second,
		      enum rule_switch own_switch)
{
	struct entry *entry = entry_get(loader, rule->gid, rule->sid);
	bool wins = !entry->has_rule || rule->rev > entry->rule.rev;
	if (entry->has_rule && wins && is_same_rule(rule, &entry->rule)) {
		loader_note_off(loader, &entry->rule, "replaced by a later revision");
	} else if (entry->has_rule) {
		const struct rule *kept = wins ? rule : &entry->rule, *lost = wins ? &entry->rule : rule;
		struct error error;
		error_set(&error, "duplicate sid; revision %u at %s:%u is used", kept->rev, kept->file,
			  kept->line);
		/* Not identified, since the sid itself may be the slip. An update does not make it a new one.
		 */
		char text[sizeof "duplicate 4294967295"];
		snprintf(text, sizeof text, "duplicate %u", lost->sid);
		skip(loader,
		     (struct rule_refusal){ lost->file, error.text, lost->line, lost->sid,
					    pool_string(&loader->shared.storage->pool, text), lost->node });
	}
	if (wins) {
		entry->rule = *rule;
		entry->second = second;
		entry->has_rule = true;
		entry->own_switch = own_switch;
	}
}

static bool rule_build(struct rule_loader *loader, const struct statement *statement, struct rule *rule,
		       struct error *error)
{
	struct builder *builder = loader->builder;

	builder_begin(builder, rule, statement->text, error);
	/* An unmet `requires` excuses whatever else the rule holds, so it is read first. */
	struct span requirement = statement_value(statement, "requires");
	if (requirement.data && !requirement_parse(builder, builder_scratch(builder, requirement)))
		return error_prefix(error, "requires: ");
	if (builder->disabled)
		return true;

	if (!header_parse(builder, &loader->sets, statement->header))
		return false;
	for (size_t i = 0; i < statement->option_count; i++) {
		const struct statement_option *option = &statement->options[i];
		const char *text = rule->text + (option->text.data - statement->text.data);
		builder->text = (struct span){ (const uint8_t *)text, option->text.len };
		if (!keyword_parse(builder, option->name, option->value))
			return false;
	}
	if (!builder_finish(builder) || !parts_settle(builder) || !builder_compile(builder))
		return false;
	return !rule->services || rule->services & ~loader->tuning.protocols_off ||
	       error_set(error, "it needs %s, which the configuration disables",
			 protocols[__builtin_ctzll(rule->services)]->name);
}

static bool rule_read(struct rule_loader *loader, const struct statement *statement, struct rule *rule,
		      struct error *error)
{
	struct builder *builder = loader->builder;
	const struct rule blank = *rule;
	struct rule *second = NULL;

	if (!rule_build(loader, statement, rule, error)) {
		/* suricata-update adds Suricata's own rules for these to every set, and gives up if one is
		 * refused. */
		const struct span event = statement_value(statement, "app-layer-event");
		if (rule->action == ACTION_ALERT && event.data && event_is_of_silent_protocol(event)) {
			loader_note_off(loader, rule,
					"turned off, since weir reports no events of its protocol");
			return true;
		}
		loader->unsupported += builder->is_unsupported;
		return false;
	}
	if (builder->second_part != PART_MAIN) {
		second = POOL_COPY(&loader->pool, &blank, 1);
		second->part = builder->second_part;
		if (!rule_build(loader, statement, second, error))
			return false;
	}
	if (!rule->program)
		loader_note_off(loader, rule, "turned off by its `requires`");
	else
		rule_keep(loader, rule, second,
			  builder->disabled  ? SWITCH_OFF
			  : builder->enabled ? SWITCH_ON
					     : SWITCH_UNSET);
	return true;
}

/* A line of a states file: "block (gid:1; sid:105; enable;)". */
static bool is_state(const struct statement *statement)
{
	size_t known = 0;
	const char *const names[] = { "gid", "sid", "enable" };
	for (size_t i = 0; i < COUNT_OF(names); i++)
		known += statement_value(statement, names[i]).data != NULL;
	return known == statement->option_count && action_named(span_trim(statement->header));
}

static bool state_number(struct builder *builder, struct span value, int64_t *number, struct error *error)
{
	return syntax_number(value.data ? builder_scratch(builder, value) : NULL, 1, UINT32_MAX, number,
			     error);
}

static bool state_read(struct rule_loader *loader, const struct statement *statement, struct error *error)
{
	struct span gid_text = statement_value(statement, "gid"),
		    enable = statement_value(statement, "enable");
	int64_t gid = 1, sid;
	if ((gid_text.data && !state_number(loader->builder, gid_text, &gid, error)) ||
	    !state_number(loader->builder, statement_value(statement, "sid"), &sid, error))
		return false;
	const char *choice = enable.len ? builder_scratch(loader->builder, enable) : "yes";
	if (!syntax_is(choice, "yes no inherit"))
		return error_set(error, "enable: it must be yes, no or inherit");
	struct entry *entry = entry_get(loader, gid, sid);
	entry->action = action_named(span_trim(statement->header));
	entry->policy_switch = syntax_is(choice, "no") ? SWITCH_OFF : SWITCH_ON;
	loader->has_policy |= enable.data && syntax_is(choice, "yes");
	return true;
}

bool loader_directive(struct rule_loader *loader, const char *file, const struct statement *statement,
		      struct error *error)
{
	char *word = builder_scratch(loader->builder, statement->text);
	char *rest = syntax_argument(word);
	if (syntax_is(word, "var ipvar portvar")) {
		char origin[MAX_ORIGIN_BYTES];
		const char *value = syntax_argument(rest);
		snprintf(origin, sizeof origin, "%s:%u", file, statement->line);
		if (*value)
			rule_loader_variable(loader, rest, value, origin);
		return *value || error_set(error, "`%s` needs a name and a value", word);
	}
	if (syntax_is(word, "include"))
		return loader_include(loader, file, syntax_unquote(rest), error);
	const char *setting = syntax_next(&rest, ":");
	if (syntax_is(word, "config") && rest && syntax_is(setting, "classification"))
		return classes_add(&loader->shared, rest, error);
	return error_set(error, "`%.40s` does not begin a rule", word);
}

static bool statement_read(struct rule_loader *loader, const struct statement *statement, struct rule *rule,
			   struct error *error)
{
	if (!punctuation_check_curly(statement, error))
		return false;
	if (statement->fault)
		return error_set(error, "%s", statement->fault);
	if (!statement->has_options || span_starts(statement->text, SPAN("config ")))
		return loader_directive(loader, rule->file, statement, error);
	if (!punctuation_check(&loader->shared.keywords, rule->dialect, statement, error))
		return false;
	return is_state(statement) ? state_read(loader, statement, error)
				   : rule_read(loader, statement, rule, error);
}

void rule_loader_text(struct rule_loader *loader, const char *name, struct span text)
{
	enum dialect dialect =
		loader->has_dialect ? loader->dialect : dialect_recognise(&loader->shared.keywords, text);
	rule_loader_text_in(loader, dialect, name, text);
}

void rule_loader_text_in(struct rule_loader *loader, enum dialect dialect, const char *name, struct span text)
{
	const char *file = pool_string(&loader->shared.storage->pool, name);
	struct reader *reader = reader_create(text);
	for (const struct statement *statement; (statement = reader_next(reader));) {
		struct rule rule = { .dialect = dialect, .file = file, .line = statement->line };
		struct error error;
		bool is_read = statement_read(loader, statement, &rule, &error);
		if (loader->has_lost_file)
			break;
		if (!is_read)
			statement_skip(loader, file, statement, error.text);
	}
	reader_destroy(reader);
}
