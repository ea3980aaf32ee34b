/*
 * A YAML file is first flattened into dotted keys. Only then is it known whether the file is Suricata's, in
 * which keys that mean nothing to weir are expected, or weir's own, in which they are mistakes.
 */
#include "control/config/file.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/dictionary.h"
#include "base/heap.h"
#include "base/syntax.h"
#include "control/config/suricata/tree.h"
#include "policy/document.h"

enum { MAX_KEY_BYTES = 256 };

static const char only_suricata_has[] = "suricata-version|outputs|app-layer|af-packet|logging|threading|"
					"host-os-policy|runmode|pcap-file|unix-command|exception-policy|"
					"action-order|flow-timeouts|mpm-algo.**";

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
	bool is_suricata;
	FILE *tables; /* takes the policy's */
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

static bool is_suricata(struct document *document, const yaml_node_t *root)
{
	yaml_node_t *name;
	for (size_t i = 0; document_pair(document, root, i, &name); i++)
		if (path_matches((const char *)name->data.scalar.value, only_suricata_has))
			return true;
	return strcmp(basename(document->name), "suricata.yaml") == 0;
}

/* These may be long, and flatten() has them. */
static bool is_weirs_own(const char *path)
{
	return path_matches(path, "vars|rule-files|policy.**");
}

static bool read_suricata_keys(struct entries *entries, struct config *config, yaml_node_t *root)
{
	if (root->type != YAML_MAPPING_NODE)
		return true;
	entries->is_suricata |= is_suricata(&entries->document, root);
	if (entries->is_suricata && !config->suricata_path)
		config->suricata_path = config_keep(config, entries->document.name);
	return !entries->is_suricata || tree_read(config->suricata, &entries->document, root, is_weirs_own);
}

static bool read_file(struct entries *entries, struct config *config, const char *path, struct error *error)
{
	size_t len, tables_len;
	char *text = document_file_read(path, &len, error), *tables;
	struct span bytes = { (const uint8_t *)text, text ? len : 0 };
	entries->document = (struct document){ .name = path, .error = error };
	yaml_node_t *root = text ? document_open(&entries->document, bytes) : NULL;
	entries->tables = heap_stream(&tables, &tables_len);
	bool good = root && flatten(entries, root, "", 0) && read_suricata_keys(entries, config, root);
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

static bool load(struct config *config, const char *path, bool is_suricata, struct error *error)
{
	struct entries entries = { .is_suricata = is_suricata };
	bool good = read_file(&entries, config, path, error) &&
		    apply(config, &entries, entries.is_suricata, error);
	for (size_t i = 0; i < entries.count; i++) {
		free(entries.items[i].key);
		free(entries.items[i].value);
		free(entries.items[i].origin);
	}
	free(entries.items);
	return good;
}

bool config_load(struct config *config, const char *path, struct error *error)
{
	const char *name = basename(path);
	if (!fnmatch("snort*.conf", name, FNM_CASEFOLD) || !fnmatch("*.lua", name, FNM_CASEFOLD))
		return error_set(
			error,
			"%s is Snort's configuration, which weir does not read: name the rules with -S, "
			"and the variables with --set vars.HOME_NET=...",
			path);
	return load(config, path, false, error);
}

bool config_include(struct config *config, const char *path, struct error *error)
{
	return load(config, path, config->suricata_path, error);
}
