/* The `rules` node: rule files, with variables of their own. */
#include "base/heap.h"
#include "base/syntax.h"
#include "policy/graph.h"
#include "rules/load.h"

struct rules_node {
	char *folder;
	char **files;
	size_t file_count;
	struct node_variable {
		char *name, *value;
	} * variables;
	size_t variable_count;
};

static bool read_variables(struct rules_node *rules, struct document *document, const yaml_node_t *mapping)
{
	if (mapping && mapping->type != YAML_MAPPING_NODE)
		return document_refuse(document, mapping, "expected variables, as in {HOME_NET: 10.0.0.0/8}");
	if (mapping && !document_has_distinct_keys(document, mapping))
		return false;
	yaml_node_t *key, *value;
	for (size_t i = 0; (value = document_pair(document, mapping, i, &key)); i++) {
		const char *name = document_text(document, key);
		char *joined = name ? document_join(document, value) : NULL;
		if (!joined)
			return false;
		*APPEND(rules->variables, rules->variable_count) =
			(struct node_variable){ heap_string(name), joined };
	}
	return true;
}

static bool parse(struct node *node, struct document *document, yaml_node_t *value, yaml_node_t *variables)
{
	struct rules_node *rules = node->data = heap_zalloc(1, sizeof *rules);
	rules->folder = heap_string(document->folder);
	const yaml_node_t *item;
	for (size_t i = 0; (item = document_item(document, value, i)); i++) {
		const char *name = document_text(document, item);
		if (!name)
			return false;
		*APPEND(rules->files, rules->file_count) = heap_string(name);
	}
	return (rules->file_count || document_refuse(document, value, "`rules` names no file")) &&
	       read_variables(rules, document, variables);
}

static void destroy(void *data)
{
	struct rules_node *rules = data;
	for (size_t i = 0; i < rules->file_count; i++)
		free(rules->files[i]);
	for (size_t i = 0; i < rules->variable_count; i++) {
		free(rules->variables[i].name);
		free(rules->variables[i].value);
	}
	free(rules->files);
	free(rules->variables);
	free(rules->folder);
	free(rules);
}

static bool load(const struct node *node, struct rule_loader *loader, struct rule_finder *finder,
		 struct error *error)
{
	const struct rules_node *rules = node->data;
	for (size_t i = 0; i < rules->variable_count; i++)
		rule_loader_variable(loader, rules->variables[i].name, rules->variables[i].value,
				     node->origin);
	for (size_t i = 0; i < rules->file_count; i++) {
		const char *name = syntax_is(rules->files[i], "default") ? NULL : rules->files[i];
		if (!finder->load(finder, loader, rules->folder, name, error))
			return false;
	}
	return true;
}

const struct node_kind rules_kind = { .key = "rules",
				      .takes_variables = true,
				      .parse = parse,
				      .destroy = destroy,
				      .load = load,
				      .reads_payload = true };
