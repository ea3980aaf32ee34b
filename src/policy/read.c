/* Entries of the two tables, from YAML. */
#include "base/heap.h"
#include "base/syntax.h"
#include "policy/graph.h"

static const struct node_kind *const kinds[] = { &filter_kind, &rules_kind, &fields_kind, &rate_kind,
						 &token_kind };

enum { KEYS_BYTES = 128 };

void node_release(struct node *node)
{
	if (!node || --node->users)
		return;
	if (node->data)
		node->kind->destroy(node->data);
	free(node->definition);
	free(node->origin);
	free(node);
}

static bool read_next(struct document *document, const yaml_node_t *entry, const char *key, uint32_t *next)
{
	const yaml_node_t *value = document_member(document, entry, key);
	const char *text = value ? document_text(document, value) : "";
	int64_t id;
	if (!text)
		return false;
	if (syntax_is(text, "out drop"))
		*next = syntax_is(text, "out") ? NEXT_OUT : NEXT_DROP;
	else if (syntax_number(text, 1, MAX_POLICY_NODES, &id, document->error))
		*next = (uint32_t)id;
	else
		return document_refuse(document, value ? value : entry,
				       "`%s` must be given as out, drop or a node's id from 1 to %d", key,
				       MAX_POLICY_NODES);
	return true;
}

static bool read_definition(struct node *node, struct document *document, const yaml_node_t *entry)
{
	yaml_node_t *value = document_member(document, entry, node->kind->key);
	yaml_node_t *variables = document_member(document, entry, "vars");
	if (variables && !node->kind->takes_variables)
		return document_refuse(document, variables, "a `%s` node has no `vars`", node->kind->key);
	if (!node->kind->parse(node, document, value, variables))
		return false;
	size_t len;
	FILE *out = heap_stream(&node->definition, &len);
	fprintf(out, "%s: ", node->kind->key);
	document_print(document, value, out);
	if (variables) {
		fputs(", vars: ", out);
		document_print(document, variables, out);
	}
	fclose(out);
	return true;
}

static bool read_kind(struct node *node, struct document *document, const yaml_node_t *entry)
{
	static const char common[] = "id match mismatch vars";
	char keys[KEYS_BYTES];
	int len = snprintf(keys, sizeof keys, "%s", common);
	unsigned found = 0;
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		len += snprintf(keys + len, sizeof keys - (size_t)len, " %s", kinds[i]->key);
		if (document_member(document, entry, kinds[i]->key)) {
			node->kind = kinds[i];
			found++;
		}
	}
	if (!document_has_only(document, entry, keys))
		return false;
	if (found == 1)
		return read_definition(node, document, entry);
	return document_refuse(document, entry, "a node needs exactly one of: %s", keys + sizeof common);
}

static bool read_node(struct node *node, struct document *document, const yaml_node_t *entry)
{
	int64_t id = 0;
	if (!document_number(document, document_member(document, entry, "id"), 1, MAX_POLICY_NODES, &id) ||
	    !read_kind(node, document, entry))
		return false;
	node->id = (uint16_t)id;
	return (id || document_refuse(document, entry, "a node needs an `id`")) &&
	       read_next(document, entry, "match", &node->next[ON_MATCH]) &&
	       read_next(document, entry, "mismatch", &node->next[ON_MISMATCH]);
}

static bool read_initial(struct node *node, struct document *document, const yaml_node_t *entry)
{
	int priority = 0;
	if (!document_has_only(document, entry, "id filter priority") ||
	    !document_choice(document, document_member(document, entry, "priority"), "normal high",
			     &priority) ||
	    !read_next(document, entry, "id", &node->next[ON_MATCH]))
		return false;
	node->is_urgent = priority;
	node->kind = document_member(document, entry, filter_kind.key) ? &filter_kind : NULL;
	return !node->kind || read_definition(node, document, entry);
}

static struct node *create(struct document *document, const yaml_node_t *entry,
			   bool (*read)(struct node *, struct document *, const yaml_node_t *))
{
	struct node *node = heap_zalloc(1, sizeof *node);
	node->users = 1;
	node->origin = document_origin(document, entry);
	if (read(node, document, entry))
		return node;
	node_release(node);
	return NULL;
}

struct node *node_read(struct document *document, yaml_node_t *entry)
{
	return create(document, entry, read_node);
}

struct node *initial_read(struct document *document, yaml_node_t *entry)
{
	return create(document, entry, read_initial);
}
