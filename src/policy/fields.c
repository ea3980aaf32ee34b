/*
 * The `fields` node: the greatest length of protocol fields, as in SafeCard. Each limit becomes a rule that
 * measures one field, so it needs no scan, and holds wherever segments end.
 */
#include <inttypes.h>
#include <strings.h>

#include "base/heap.h"
#include "base/syntax.h"
#include "policy/graph.h"

enum { MAX_NAME_BYTES = 64 };

static const struct field *field_named(const char *name, const char *suffix)
{
	char full[MAX_NAME_BYTES];
	snprintf(full, sizeof full, "%s%s", name, suffix);
	for (unsigned id = 0; id < field_count(); id++)
		if (!strcasecmp(field_row(id)->name, full))
			return field_row(id);
	return NULL;
}

static struct span keyword_of(const struct field *field)
{
	struct span keywords =
		span_of(field->keywords[DIALECT_SURICATA] ? field->keywords[DIALECT_SURICATA] : field->name);
	return span_word(&keywords);
}

static bool write_rule(struct document *document, const yaml_node_t *key, const yaml_node_t *value,
		       size_t sid, FILE *out)
{
	const char *name = document_text(document, key);
	int64_t most = 0;
	if (!name || !document_number(document, value, 0, UINT16_MAX, &most))
		return false;
	/* Normalising can shrink a field, and it is the bytes as sent that overflow a buffer. */
	const struct field *named = field_named(name, ""), *raw = field_named(name, ".raw");
	if (!named || !keyword_of(named).len || (named->kind != FIELD_TEXT && named->kind != FIELD_LIST))
		return document_refuse(document, key,
				       "`%.40s` is no field that can be measured; it takes Suricata's "
				       "buffers in --list-keywords, other than bodies",
				       name);
	fprintf(out,
		"alert ip any any -> any any (msg:\"%s is longer than %" PRId64
		" bytes\"; %.*s; bsize:>%" PRId64 "; priority:1; gid:%d; sid:%zu; rev:1;)\n",
		named->name, most, SPAN_ARGS(keyword_of(raw ? raw : named)), most, GID_FIELDS, sid);
	return true;
}

static bool parse(struct node *node, struct document *document, yaml_node_t *value, yaml_node_t *variables)
{
	if (!document_pair(document, value, 0, NULL))
		return document_refuse(document, value,
				       "expected fields and lengths, as in {http.uri: 2048}");
	if (!document_has_distinct_keys(document, value))
		return false;
	char *rules;
	size_t len;
	FILE *out = heap_stream(&rules, &len);
	bool good = true;
	yaml_node_t *key, *length;
	for (size_t i = 0; good && (length = document_pair(document, value, i, &key)); i++)
		good = write_rule(document, key, length, i + 1, out);
	fclose(out);
	node->data = rules;
	return good;
}

static bool load(const struct node *node, struct rule_loader *loader, struct rule_finder *finder,
		 struct error *error)
{
	rule_loader_text_in(loader, DIALECT_SURICATA, node->origin, span_of(node->data));
	return true;
}

const struct node_kind fields_kind = { .key = "fields", .parse = parse, .destroy = free, .load = load };
