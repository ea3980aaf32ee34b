/* Lists of rules, in the notation of suricata-update's enable.conf, with ranges, classes and policies added.
 */
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "rules/loader.h"
#include "weir/heap.h"

enum selector_kind { BY_CLASSTYPE, BY_POLICY, BY_METADATA, BY_GROUP, BY_SID, BY_ALL };
#define SELECTOR_PREFIXES "classtype policy metadata group"

struct selector {
	enum change change;
	enum selector_kind kind;
	int64_t gid, first_sid, last_sid;
	const char *name, *value;
	const char *text, *origin;
	bool is_used;
};

static const char *const setting_names[CHANGES] = { "rules.enable", "rules.disable", "rules.alert",
						    "rules.drop" };

static bool sids_parse(struct selector *selector, char *text, struct error *error)
{
	selector->kind = BY_SID;
	selector->gid = 1;
	if (strchr(text, ':') &&
	    !syntax_number(syntax_next(&text, ":"), 1, UINT32_MAX, &selector->gid, error))
		return false;
	if (!syntax_number(syntax_next(&text, "-"), 1, UINT32_MAX, &selector->first_sid, error))
		return false;
	selector->last_sid = selector->first_sid;
	return !text ||
	       syntax_number(syntax_trim(text), selector->first_sid, UINT32_MAX, &selector->last_sid, error);
}

static bool selector_parse(struct selector *selector, char *text, struct error *error)
{
	if (*text >= '0' && *text <= '9')
		return sids_parse(selector, text, error);
	selector->kind = BY_ALL;
	if (syntax_is(text, "all"))
		return true;
	int kind = syntax_choice(syntax_next(&text, ":"), SELECTOR_PREFIXES);
	if (kind < 0 || !text || !*(text = syntax_trim(text)))
		return error_set(error, "expected a sid, `all`, or a name after one of " SELECTOR_PREFIXES
					" and a colon");
	selector->kind = kind;
	selector->name = text;
	selector->value = kind == BY_METADATA ? syntax_argument(text) : "";
	return true;
}

static bool selector_add(struct rule_loader *loader, enum change change, char *text, const char *origin,
			 struct error *error)
{
	struct selector *selector = APPEND(loader->tuning.selectors, loader->tuning.selector_count);
	*selector = (struct selector){ change, .text = pool_string(&loader->pool, text), .origin = origin };
	return selector_parse(selector, pool_string(&loader->pool, text), error) ||
	       error_prefix(error, "`%.60s`: ", selector->text);
}

static bool take_line(struct rule_loader *loader, char *line, const char *origin, void *change,
		      struct error *error)
{
	for (char *item; (item = syntax_next(&line, ","));)
		if (*item && !selector_add(loader, *(enum change *)change, item, origin, error))
			return false;
	return true;
}

bool selectors_parse(struct rule_loader *loader, enum change change, const char *list, struct error *error)
{
	char *rest = pool_string(&loader->pool, list);
	/* A YAML list comes in brackets. */
	if (*rest == '[' && rest[strlen(rest) - 1] == ']')
		*rest = rest[strlen(rest) - 1] = ',';
	for (char *item; (item = syntax_next(&rest, ","));) {
		bool is_read = span_starts_nocase(span_of(item), SPAN("file:"))
				       ? tuning_read_lines(loader, syntax_trim(item + strlen("file:")),
							   take_line, &change, error)
				       : take_line(loader, item, setting_names[change], &change, error);
		if (!is_read)
			return error_prefix(error, "%s: ", setting_names[change]);
	}
	return true;
}

/* Talos writes "policy balanced-ips drop". A rule that its policy only alerts on is not made to drop. */
static bool is_in_policy(const struct selector *selector, const struct rule_metadata *entry)
{
	struct span rest = span_of(entry->value), name = span_word(&rest), wanted = span_of(selector->name);
	if (strcasecmp(entry->key, "policy") != 0 || !span_starts_nocase(name, wanted))
		return false;
	span_take(&name, wanted.len);
	return (!name.len || span_equal_nocase(name, SPAN("-ips"))) &&
	       (selector->change != CHANGE_DROP || span_equal_nocase(span_word(&rest), SPAN("drop")));
}

static bool has_metadata(const struct selector *selector, const struct rule *rule)
{
	for (size_t i = 0; i < rule->metadata_count; i++) {
		const struct rule_metadata *entry = &rule->metadata[i];
		if (selector->kind == BY_POLICY
			    ? is_in_policy(selector, entry)
			    : !strcasecmp(entry->key, selector->name) &&
				      (!*selector->value || !strcasecmp(entry->value, selector->value)))
			return true;
	}
	return false;
}

static bool selects(const struct selector *selector, const struct rule *rule)
{
	switch (selector->kind) {
	case BY_SID:
		return rule->gid == selector->gid && rule->sid >= selector->first_sid &&
		       rule->sid <= selector->last_sid;
	case BY_CLASSTYPE:
		return rule->classtype && !strcasecmp(rule->classtype, selector->name);
	case BY_GROUP:
		return !fnmatch(selector->name, basename(rule->file), 0);
	case BY_ALL:
		return true;
	default:
		return has_metadata(selector, rule);
	}
}

enum rank selectors_rank(struct tuning *tuning, enum change change, const struct rule *rule)
{
	enum rank rank = RANK_NONE;
	for (size_t i = 0; i < tuning->selector_count; i++) {
		struct selector *selector = &tuning->selectors[i];
		if (selector->change != change || !selects(selector, rule))
			continue;
		selector->is_used = true;
		bool is_one = selector->kind == BY_SID && selector->first_sid == selector->last_sid;
		rank = max_u64(rank, is_one ? RANK_SID : RANK_BULK);
	}
	return rank;
}

bool selectors_exist(const struct tuning *tuning, enum change change)
{
	for (size_t i = 0; i < tuning->selector_count; i++)
		if (tuning->selectors[i].change == change)
			return true;
	return false;
}

void selectors_report_unused(struct rule_loader *loader)
{
	for (size_t i = 0; i < loader->tuning.selector_count; i++) {
		const struct selector *selector = &loader->tuning.selectors[i];
		if (!selector->is_used)
			loader_report(loader, "%s: `%s` names no rule", selector->origin, selector->text);
	}
}
