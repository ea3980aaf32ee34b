/*
 * A YAML file is first flattened into dotted keys. Only then is it known whether the file is Suricata's, in
 * which keys that mean nothing to weir are expected, or weir's own, in which they are mistakes.
 */
#include "control/config/file.h"

#include <strings.h>

#include "base/dictionary.h"
#include "base/heap.h"
#include "base/log.h"
#include "base/syntax.h"
#include "policy/document.h"

enum { MAX_KEY_BYTES = 256 };

/* Sections that only Suricata's files have. */
static const char *const suricata_sections[] = {
	"suricata-version", "outputs",	 "app-layer",	   "af-packet",
	"logging",	    "threading", "host-os-policy", "runmode",
};

struct entry {
	char *key, *value;
	char *origin; /* file:line */
	size_t list;  /* the same for all items of one list; 0 outside any */
	bool is_odd;  /* an alias or a tagged value */
};

struct entries {
	struct entry *items;
	size_t count, lists;
	struct document document;
	struct dictionary settings; /* that were given, by file and key */
	FILE *tables;		    /* takes the policy's */
};

static bool flatten(struct entries *entries, yaml_node_t *node, const char *key, size_t list);

static bool flatten_scalar(struct entries *entries, const yaml_node_t *node, const char *key, size_t list)
{
	const char *value = (const char *)node->data.scalar.value;
	bool is_odd = strcmp((const char *)node->tag, YAML_DEFAULT_SCALAR_TAG) != 0;
	if (!*value && !is_odd && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
		return true;
	if (!*key)
		return document_refuse(&entries->document, node, "expected settings, as `key: value`");
	*APPEND(entries->items, entries->count) =
		(struct entry){ heap_string(key), heap_string(value),
				document_origin(&entries->document, node), list, is_odd };
	return true;
}

/* One setting has many spellings, such as `a.b-c` and `A: {b_c: ...}`. */
static bool is_first_spelling(struct entries *entries, yaml_node_t *name, const char *key)
{
	char spelling[sizeof "18446744073709551615 " + MAX_KEY_BYTES];
	int len = snprintf(spelling, sizeof spelling, "%zu ", name->start_mark.index);
	if (!config_knows(key))
		return true;
	config_key_normalise(key, spelling + len);
	void **first = dictionary_slot(&entries->settings, span_of(spelling));
	if (*first)
		return document_refuse(&entries->document, name, "`%s` is given twice, first on line %zu",
				       key, ((const yaml_node_t *)*first)->start_mark.line + 1);
	*first = name;
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): a document's depth is bounded
static bool flatten_mapping(struct entries *entries, const yaml_node_t *mapping, const char *parent)
{
	struct document *document = &entries->document;
	if (!document_has_distinct_keys(document, mapping))
		return false;
	yaml_node_t *name, *value;
	for (size_t i = 0; (value = document_pair(document, mapping, i, &name)); i++) {
		char key[MAX_KEY_BYTES];
		if (snprintf(key, sizeof key, "%s%s%s", parent, *parent ? "." : "",
			     (const char *)name->data.scalar.value) >= (int)sizeof key)
			return document_refuse(document, name, "the key is too long");
		/* The policy's two tables keep their structure, so its own reader gets the whole file. */
		if (syntax_is(key, "policy.initial policy.nodes"))
			document_print(document, value, entries->tables);
		else if (!is_first_spelling(entries, name, key) || !flatten(entries, value, key, 0))
			return false;
	}
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): a document's depth is bounded
static bool flatten(struct entries *entries, yaml_node_t *node, const char *key, size_t list)
{
	if (node->type == YAML_SCALAR_NODE)
		return flatten_scalar(entries, node, key, list);
	if (node->type == YAML_MAPPING_NODE)
		return flatten_mapping(entries, node, key);
	/* A list within a list adds to it. */
	list = list ? list : ++entries->lists;
	yaml_node_t *item;
	for (size_t i = 0; (item = document_item(&entries->document, node, i)); i++)
		if (!flatten(entries, item, key, list))
			return false;
	return true;
}

static bool read_file(struct entries *entries, struct config *config, const char *path, struct error *error)
{
	size_t len, tables_len;
	char *text = document_file_read(path, &len, error), *tables;
	struct span bytes = { (const uint8_t *)text, text ? len : 0 };
	entries->document = (struct document){ .name = path, .error = error };
	yaml_node_t *root = text ? document_open(&entries->document, bytes) : NULL;
	entries->tables = heap_stream(&tables, &tables_len);
	bool good = root && flatten(entries, root, "", 0);
	fclose(entries->tables);
	if (good && tables_len)
		config_set_policy(config, path, bytes, tables);
	if (root)
		document_close(&entries->document);
	dictionary_clear(&entries->settings);
	free(tables);
	free(text);
	return good;
}

static bool in_section(const char *key, const char *section)
{
	size_t len = strcspn(section, ".");
	return strncmp(key, section, len) == 0 && (!key[len] || key[len] == '.');
}

static bool is_suricata(const struct entries *entries)
{
	for (size_t i = 0; i < entries->count; i++)
		for (size_t j = 0; j < COUNT_OF(suricata_sections); j++)
			if (in_section(entries->items[i].key, suricata_sections[j]))
				return true;
	return false;
}

static void name_ignored_sections(const struct entries *entries, const char *path)
{
	char *names;
	size_t len;
	FILE *out = heap_stream(&names, &len);
	const char *last = "";
	for (size_t i = 0; i < entries->count; i++) {
		const char *key = entries->items[i].key;
		if (config_knows(key) || in_section(key, last))
			continue;
		fprintf(out, " %.*s", (int)strcspn(key, "."), key);
		last = key;
	}
	fclose(out);
	log_line("%s is Suricata's; settings in these sections do not apply:%s", path, names);
	free(names);
}

/* A variable may be written as a YAML list, [a, b], which is put back into a rule's own brackets. */
static char *join_list(const struct entries *entries, size_t *index)
{
	char *joined;
	size_t len, list = entries->items[*index].list;
	FILE *out = heap_stream(&joined, &len);
	fprintf(out, "[%s", entries->items[*index].value);
	while (*index + 1 < entries->count && entries->items[*index + 1].list == list)
		fprintf(out, ",%s", entries->items[++*index].value);
	fputc(']', out);
	fclose(out);
	return joined;
}

/* A variable in a section that is misspelt would keep its default, so that is a mistake in any file. */
static bool is_misplaced_variable(const char *key)
{
	/* Suricata allows names, such as HOME-NET, that weir has no use for. */
	return in_section(key, "vars") && !span_starts(span_of(key), SPAN("vars.address-groups.")) &&
	       !span_starts(span_of(key), SPAN("vars.port-groups."));
}

static bool apply(struct config *config, const struct entries *entries, bool lenient, struct error *error)
{
	for (size_t i = 0; i < entries->count; i++)
		if (entries->items[i].is_odd && (!lenient || config_knows(entries->items[i].key)))
			return error_set(error, "%s: put a value that starts with ! or * in quotes",
					 entries->items[i].origin);
	bool good = true;
	for (size_t i = 0; good && i < entries->count; i++) {
		const struct entry *entry = &entries->items[i];
		if (lenient && !config_knows(entry->key) && !is_misplaced_variable(entry->key))
			continue;
		char *joined =
			entry->list && !in_section(entry->key, "rule-files") ? join_list(entries, &i) : NULL;
		good = config_set(config, entry->key, joined ? joined : entry->value, entry->origin, error);
		free(joined);
	}
	return good;
}

bool config_load(struct config *config, const char *path, struct error *error)
{
	struct entries entries = { 0 };
	bool good = read_file(&entries, config, path, error);
	bool lenient = good && is_suricata(&entries);
	if (lenient)
		name_ignored_sections(&entries, path);
	good = good && apply(config, &entries, lenient, error);
	for (size_t i = 0; i < entries.count; i++) {
		free(entries.items[i].key);
		free(entries.items[i].value);
		free(entries.items[i].origin);
	}
	free(entries.items);
	return good;
}
