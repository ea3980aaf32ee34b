/*
 * Lists of rules, in the notation of suricata-update's enable.conf, with ranges, classes and policies added.
 * A list can be as long as the rule set, so a rule looks up the entries that name it.
 */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "base/heap.h"
#include "keywords/regex/regex.h"
#include "rules/loader.h"

enum selector_kind {
	BY_CLASSTYPE,
	BY_POLICY,
	BY_METADATA,
	BY_GROUP,
	BY_WILDCARD,
	BY_SID,
	BY_RANGE,
	BY_ALL,
	BY_REGEX
};
#define SELECTOR_PREFIXES "classtype policy metadata group"

enum { MAX_NAME_BYTES = 512, MAX_REGEX_STEPS = 1000000, MAX_REGEX_WORK = 1 << 28 };

struct selector {
	enum selector_kind kind;
	enum change change;
	uint64_t first, last; /* as rule_id() gives them */
	const char *name, *value;
	struct regex *regex;
	const char *text, *origin;
	struct selector *original; /* the first of those that say the same */
	bool is_used;
};

/* The entries of one setting. */
struct selector_index {
	struct dictionary by_key;
	struct dictionary by_file; /* the wildcard that fits a file, or the index itself if none does */
	struct selector **wildcards;
	size_t wildcard_count;
	struct selector **regexes;
	size_t regex_count;
	struct regex_scratch *scratch;
	struct id_range {
		uint64_t first, last; /* sorted by `first`; `last` is the highest so far */
	} * ranges;
	size_t range_count;
	uint64_t *ids_in_range; /* of the rules that were found in some range */
	size_t id_count;
};

static const char *const setting_names[CHANGES] = { "rules.enable", "rules.disable", "rules.alert",
						    "rules.drop" };

static uint64_t rule_id(uint32_t gid, uint32_t sid)
{
	return (uint64_t)gid << 32 | sid;
}

static bool sids_parse(struct selector *selector, char *text, struct error *error)
{
	int64_t gid = 1, first, last;
	if (strchr(text, ':') && !syntax_number(syntax_next(&text, ":"), 1, UINT32_MAX, &gid, error))
		return false;
	if (!syntax_number(syntax_next(&text, "-"), 1, UINT32_MAX, &first, error))
		return false;
	last = first;
	if (text && !syntax_number(syntax_trim(text), first, UINT32_MAX, &last, error))
		return false;
	selector->kind = first == last ? BY_SID : BY_RANGE;
	selector->first = rule_id(gid, first);
	selector->last = rule_id(gid, last);
	return true;
}

static bool is_regex(const char *text)
{
	return span_starts_nocase(span_of(text), SPAN("re:"));
}

/* As in suricata-update, it is searched for in the rule's text, in either letter case. */
static bool regex_parse(struct rule_loader *loader, struct selector *selector, char *text,
			struct error *error)
{
	const char *pattern = syntax_unquote(syntax_trim(text + strlen("re:")));

	if (!*pattern)
		return error_set(error, "the pattern is missing");
	selector->kind = BY_REGEX;
	selector->regex = regex_intern(&loader->shared, pattern, REGEX_NOCASE, error);
	return selector->regex && regex_prepare(selector->regex, REGEX_WHOLE, error);
}

static bool selector_parse(struct selector *selector, char *text, struct error *error)
{
	if (isdigit((uint8_t)*text))
		return sids_parse(selector, text, error);
	selector->kind = BY_ALL;
	if (syntax_is(text, "all"))
		return true;
	const char *prefix = syntax_next(&text, ":");
	int kind = prefix ? syntax_choice(prefix, SELECTOR_PREFIXES) : -1;
	if (kind < 0 || !text || !*(text = syntax_trim(text)))
		return error_set(error, "expected a sid, `all`, or a name after one of " SELECTOR_PREFIXES
					" re and a colon");
	if (strlen(text) > MAX_NAME_BYTES)
		return error_set(error, "the name is longer than %d bytes", MAX_NAME_BYTES);
	selector->kind = kind == BY_GROUP && strpbrk(text, "*?[\\") ? BY_WILDCARD : kind;
	selector->name = text;
	selector->value = kind == BY_METADATA ? syntax_argument(text) : "";
	return true;
}

struct key {
	uint8_t bytes[MAX_NAME_BYTES + 2];
};

/* Empty if it is longer than any selector's. */
static struct span key_make(struct key *key, enum selector_kind kind, struct span name, struct span value)
{
	size_t len = 0;
	if (name.len + value.len > MAX_NAME_BYTES)
		return SPAN("");
	key->bytes[len++] = kind;
	for (size_t i = 0; i < name.len; i++)
		key->bytes[len++] = kind < BY_GROUP ? ascii_lower(name.data[i]) : name.data[i];
	key->bytes[len++] = '\0';
	for (size_t i = 0; i < value.len; i++)
		key->bytes[len++] = ascii_lower(value.data[i]);
	return (struct span){ key->bytes, len };
}

static struct span id_bytes(const uint64_t *id)
{
	return (struct span){ (const uint8_t *)id, sizeof *id };
}

static void selector_enter(struct selector_index *index, struct selector *selector)
{
	selector->original = selector;
	if (selector->kind == BY_REGEX) {
		if (!index->scratch && !(index->scratch = regex_scratch_create(MAX_REGEX_STEPS)))
			heap_exhausted();
		index->regexes = heap_grow(index->regexes, index->regex_count, sizeof(struct selector *));
		index->regexes[index->regex_count++] = selector;
		return;
	}
	if (selector->kind == BY_RANGE) {
		*APPEND(index->ranges, index->range_count) =
			(struct id_range){ selector->first, selector->last };
		return;
	}
	struct key key;
	struct span name = selector->kind == BY_SID ? id_bytes(&selector->first) : span_of(selector->name);
	void **slot = dictionary_slot(&index->by_key,
				      key_make(&key, selector->kind, name, span_of(selector->value)));
	if (*slot) {
		selector->original = *slot;
		return;
	}
	*slot = selector;
	if (selector->kind != BY_WILDCARD)
		return;
	index->wildcards = heap_grow(index->wildcards, index->wildcard_count, sizeof(struct selector *));
	index->wildcards[index->wildcard_count++] = selector;
}

static bool selector_add(struct rule_loader *loader, enum change change, char *text, const char *origin,
			 struct error *error)
{
	struct tuning *tuning = &loader->tuning;
	struct selector *selector = POOL_NEW(&loader->pool, struct selector);
	*selector = (struct selector){ .change = change,
				       .name = "",
				       .value = "",
				       .text = pool_string(&loader->pool, text),
				       .origin = origin };
	char *copy = pool_string(&loader->pool, text);

	if (!(is_regex(text) ? regex_parse(loader, selector, copy, error)
			     : selector_parse(selector, copy, error)))
		return error_prefix(error, "`%.60s`: ", selector->text);
	tuning->selectors = heap_grow(tuning->selectors, tuning->selector_count, sizeof(struct selector *));
	tuning->selectors[tuning->selector_count++] = selector;
	if (!tuning->indexes[change])
		tuning->indexes[change] = POOL_NEW(&loader->pool, struct selector_index);
	selector_enter(tuning->indexes[change], selector);
	return true;
}

static bool take_line(struct rule_loader *loader, char *line, const char *origin, void *change,
		      struct error *error)
{
	if (is_regex(line))
		return selector_add(loader, *(enum change *)change, line, origin, error);
	for (char *item; (item = syntax_next(&line, ","));)
		if (!selector_add(loader, *(enum change *)change, item, origin, error))
			return false;
	return true;
}

/* Both arrays are of items that begin with an id. */
static int id_order(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;
	return (*a > *b) - (*a < *b);
}

static size_t count_up_to(const void *items, size_t count, size_t size, uint64_t id)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (id_order((const char *)items + middle * size, &id) <= 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static void ranges_sort(struct selector_index *index)
{
	if (!index || !index->range_count)
		return;
	qsort(index->ranges, index->range_count, sizeof *index->ranges, id_order);
	for (size_t i = 1; i < index->range_count; i++)
		index->ranges[i].last = max_u64(index->ranges[i].last, index->ranges[i - 1].last);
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
	ranges_sort(loader->tuning.indexes[change]);
	return true;
}

/* These functions look on after a hit, so that every entry which names the rule is marked as used. */
static bool is_listed(struct selector_index *index, enum selector_kind kind, struct span name,
		      struct span value)
{
	struct key key;
	struct selector *selector = dictionary_get(&index->by_key, key_make(&key, kind, name, value));
	if (selector)
		selector->is_used = true;
	return selector;
}

/* Talos writes "policy balanced-ips drop". A rule that its policy only alerts on is not made to drop. */
static bool is_in_policy(struct selector_index *index, enum change change, struct span rest)
{
	const struct span suffix = SPAN("-ips");
	struct span name = span_word(&rest);
	if (change == CHANGE_DROP && !span_equal_nocase(span_word(&rest), SPAN("drop")))
		return false;
	bool found = is_listed(index, BY_POLICY, name, SPAN(""));
	struct span stem = { name.data, name.len - min_u64(name.len, suffix.len) };
	span_take(&name, stem.len);
	if (span_equal_nocase(name, suffix))
		found |= is_listed(index, BY_POLICY, stem, SPAN(""));
	return found;
}

static bool has_metadata(struct selector_index *index, enum change change, const struct rule *rule)
{
	bool found = false;
	for (size_t i = 0; i < rule->metadata_count; i++) {
		const struct rule_metadata *entry = &rule->metadata[i];
		found |= is_listed(index, BY_METADATA, span_of(entry->key), SPAN(""));
		found |= is_listed(index, BY_METADATA, span_of(entry->key), span_of(entry->value));
		if (!strcasecmp(entry->key, "policy"))
			found |= is_in_policy(index, change, span_of(entry->value));
	}
	return found;
}

static bool fits_wildcard(struct selector_index *index, const char *file)
{
	void **fitting = dictionary_slot(&index->by_file, span_of(file));
	if (!*fitting) {
		*fitting = index;
		for (size_t i = 0; i < index->wildcard_count; i++) {
			if (fnmatch(index->wildcards[i]->name, file, 0) != 0)
				continue;
			index->wildcards[i]->is_used = true;
			*fitting = index->wildcards[i];
		}
	}
	return *fitting != index;
}

static bool fits_regex(struct selector_index *index, const char *text)
{
	bool found = false;

	for (size_t i = 0; i < index->regex_count; i++) {
		struct selector *selector = index->regexes[i];
		struct regex_search search = { span_of(text) };
		enum regex_result result = regex_search(selector->regex, index->scratch, &search);
		int64_t budget = MAX_REGEX_WORK;

		if (result == REGEX_LIMIT)
			result = regex_search_linear(selector->regex, index->scratch, &search, &budget);
		selector->is_used |= result == REGEX_MATCH;
		found |= result == REGEX_MATCH;
	}
	return found;
}

static bool is_in_range(struct selector_index *index, uint64_t id)
{
	size_t count = count_up_to(index->ranges, index->range_count, sizeof *index->ranges, id);
	if (!count || index->ranges[count - 1].last < id)
		return false;
	*APPEND(index->ids_in_range, index->id_count) = id;
	return true;
}

enum rank selectors_rank(struct tuning *tuning, enum change change, const struct rule *rule)
{
	struct selector_index *index = tuning->indexes[change];
	if (!index)
		return RANK_NONE;
	uint64_t id = rule_id(rule->gid, rule->sid);
	bool in_bulk = is_listed(index, BY_ALL, SPAN(""), SPAN(""));
	in_bulk |= is_listed(index, BY_CLASSTYPE, span_of(rule->classtype ? rule->classtype : ""), SPAN(""));
	in_bulk |= is_listed(index, BY_GROUP, span_of(basename(rule->file)), SPAN(""));
	in_bulk |= fits_wildcard(index, basename(rule->file));
	in_bulk |= has_metadata(index, change, rule);
	in_bulk |= fits_regex(index, rule->text);
	in_bulk |= is_in_range(index, id);
	if (is_listed(index, BY_SID, id_bytes(&id), SPAN("")))
		return RANK_SID;
	return in_bulk ? RANK_BULK : RANK_NONE;
}

bool selectors_exist(const struct tuning *tuning, enum change change)
{
	return tuning->indexes[change];
}

static bool is_used(const struct selector_index *index, const struct selector *selector)
{
	if (selector->kind != BY_RANGE)
		return selector->original->is_used;
	size_t count = count_up_to(index->ids_in_range, index->id_count, sizeof(uint64_t), selector->last);
	return count && index->ids_in_range[count - 1] >= selector->first;
}

void selectors_report_unused(struct rule_loader *loader)
{
	const struct tuning *tuning = &loader->tuning;
	for (enum change change = 0; change < CHANGES; change++) {
		struct selector_index *index = tuning->indexes[change];
		if (index && index->id_count)
			qsort(index->ids_in_range, index->id_count, sizeof(uint64_t), id_order);
	}
	for (size_t i = 0; i < tuning->selector_count; i++) {
		const struct selector *selector = tuning->selectors[i];
		if (!is_used(tuning->indexes[selector->change], selector))
			loader_report(loader, "%s: `%s` names no rule", selector->origin, selector->text);
	}
}

void selectors_fini(struct tuning *tuning)
{
	for (enum change change = 0; change < CHANGES; change++) {
		struct selector_index *index = tuning->indexes[change];
		if (!index)
			continue;
		dictionary_clear(&index->by_key);
		dictionary_clear(&index->by_file);
		free(index->wildcards);
		free(index->regexes);
		if (index->scratch)
			regex_scratch_destroy(index->scratch);
		free(index->ranges);
		free(index->ids_in_range);
	}
	free(tuning->selectors);
}
