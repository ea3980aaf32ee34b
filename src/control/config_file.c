/*
 * A YAML file is first flattened into dotted keys. Only then is it known whether the file is Suricata's, in
 * which keys that mean nothing to weir are expected, or weir's own, in which they are mistakes.
 */
#include <libgen.h>
#include <limits.h>
#include <strings.h>
#include <yaml.h>

#include "control/config.h"
#include "weir/bytes.h"
#include "weir/heap.h"
#include "weir/log.h"

enum { FILE_BYTES_MOST = 32 * MIB, NESTING_MOST = 32, INCLUDES_MOST = 32, KEY_BYTES_MOST = 256 };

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
	size_t count, lists, includes;
	struct config *config;
};

struct reader {
	struct entries *entries;
	const char *path;
	yaml_parser_t parser;
	yaml_event_t event; /* the current one */
	struct error *error;
	bool has_policy, in_policy;
};

static bool read_file(struct entries *entries, const char *path, struct error *error);
static bool read_value(struct reader *reader, const char *key, size_t list, unsigned depth);

static bool refuse(struct reader *reader, const char *reason)
{
	return error_set(reader->error, "%s:%zu: %s", reader->path, reader->event.start_mark.line + 1,
			 reason);
}

static bool advance(struct reader *reader)
{
	yaml_event_delete(&reader->event);
	const yaml_parser_t *parser = &reader->parser;
	if (yaml_parser_parse(&reader->parser, &reader->event))
		return true;
	bool at_tab = parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t';
	return error_set(reader->error, "%s:%zu: %s", reader->path, parser->problem_mark.line + 1,
			 at_tab ? "YAML is indented with spaces, not tabs" : parser->problem);
}

static void add_entry(struct reader *reader, const char *key, const char *value, size_t list, bool is_odd)
{
	char origin[PATH_MAX];
	if (reader->in_policy && !is_odd)
		return;
	snprintf(origin, sizeof origin, "%s:%zu", reader->path, reader->event.start_mark.line + 1);
	*APPEND(reader->entries->items, reader->entries->count) =
		(struct entry){ heap_string(key), heap_string(value), heap_string(origin), list, is_odd };
}

/* A relative name starts from the including file's folder. */
static bool include(struct reader *reader, const char *name)
{
	if (++reader->entries->includes > INCLUDES_MOST)
		return refuse(reader, "too many includes; does a file include itself?");
	char path[PATH_MAX], *folder = heap_string(reader->path);
	snprintf(path, sizeof path, "%s/%s", dirname(folder), name);
	free(folder);
	return read_file(reader->entries, *name == '/' ? name : path, reader->error);
}

static bool read_scalar(struct reader *reader, const char *key, size_t list)
{
	const char *value = (const char *)reader->event.data.scalar.value;
	bool is_tagged = reader->event.data.scalar.tag;
	bool is_null = !*value && !is_tagged && reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
	if (is_null)
		return true;
	if (!*key)
		return refuse(reader, "expected settings, as `key: value`");
	if (strcmp(key, "include") == 0)
		return include(reader, value);
	add_entry(reader, key, value, list, is_tagged);
	return true;
}

/* The policy's two tables keep their structure, so its own reader gets the whole file. */
static bool read_member(struct reader *reader, const char *key, unsigned depth)
{
	bool is_table = !strcasecmp(key, "policy.initial") || !strcasecmp(key, "policy.nodes");
	reader->has_policy |= is_table;
	reader->in_policy |= is_table;
	bool good = advance(reader) && read_value(reader, key, 0, depth + 1);
	reader->in_policy &= !is_table;
	return good;
}

static bool read_mapping(struct reader *reader, const char *parent, unsigned depth)
{
	while (advance(reader)) {
		if (reader->event.type == YAML_MAPPING_END_EVENT)
			return true;
		if (reader->event.type != YAML_SCALAR_EVENT)
			return refuse(reader, "a key must be plain text");
		char key[KEY_BYTES_MOST];
		if (snprintf(key, sizeof key, "%s%s%s", parent, *parent ? "." : "",
			     (const char *)reader->event.data.scalar.value) >= (int)sizeof key)
			return refuse(reader, "the key is too long");
		if (!read_member(reader, key, depth))
			break;
	}
	return false;
}

static bool read_list(struct reader *reader, const char *key, unsigned depth)
{
	size_t list = ++reader->entries->lists;
	while (advance(reader)) {
		if (reader->event.type == YAML_SEQUENCE_END_EVENT)
			return true;
		if (!read_value(reader, key, list, depth + 1))
			break;
	}
	return false;
}

/* Reads the value that starts at the current event. */
static bool read_value(struct reader *reader, const char *key, size_t list, unsigned depth)
{
	if (depth > NESTING_MOST)
		return refuse(reader, "nested too deeply");
	switch (reader->event.type) {
	case YAML_MAPPING_START_EVENT:
		return read_mapping(reader, key, depth);
	case YAML_SEQUENCE_START_EVENT:
		return read_list(reader, key, depth);
	case YAML_SCALAR_EVENT:
		return read_scalar(reader, key, list);
	case YAML_ALIAS_EVENT:
		add_entry(reader, key, "", list, true);
		return true;
	default:
		return true; /* the start or end of a document */
	}
}

static bool read_file(struct entries *entries, const char *path, struct error *error)
{
	FILE *file = fopen(path, "rbe");
	if (!file)
		return error_set(error, "cannot read %s: %m", path);
	char *text = heap_zalloc(1, FILE_BYTES_MOST + 1);
	size_t len = fread(text, 1, FILE_BYTES_MOST + 1, file);
	bool good = !ferror(file) || error_set(error, "cannot read %s: %m", path);
	fclose(file);
	if (len > FILE_BYTES_MOST)
		good = error_set(error, "%s is larger than %d MiB", path, (int)(FILE_BYTES_MOST / MIB));

	struct reader reader = { .entries = entries, .path = path, .error = error };
	yaml_parser_initialize(&reader.parser);
	yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, len);
	while (good && reader.event.type != YAML_STREAM_END_EVENT)
		good = advance(&reader) && read_value(&reader, "", 0, 0);
	if (good && reader.has_policy)
		config_set_policy(entries->config, path, text);
	yaml_event_delete(&reader.event);
	yaml_parser_delete(&reader.parser);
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

static bool apply(struct config *config, const struct entries *entries, bool lenient, struct error *error)
{
	for (size_t i = 0; i < entries->count; i++)
		if (entries->items[i].is_odd && (!lenient || config_knows(entries->items[i].key)))
			return error_set(error, "%s: put a value that starts with ! or * in quotes",
					 entries->items[i].origin);
	bool good = true;
	for (size_t i = 0; good && i < entries->count; i++) {
		const struct entry *entry = &entries->items[i];
		if (lenient && !config_knows(entry->key))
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
	struct entries entries = { .config = config };
	bool good = read_file(&entries, path, error);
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
