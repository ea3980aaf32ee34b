/* Making, editing and destroying graphs. */
#include "policy/graph.h"

#include <libgen.h>

#include "rules/syntax.h"
#include "weir/heap.h"

void policy_destroy(struct policy *policy)
{
	if (!policy)
		return;
	for (size_t i = 0; i < policy->initial_count; i++)
		node_release(policy->initial[i]);
	for (unsigned id = 1; id <= POLICY_NODES_MOST; id++)
		node_release(policy->nodes[id]);
	free(policy->initial);
	free(policy->folder);
	free(policy);
}

static struct policy *checked(struct policy *policy, bool is_read, struct error *error)
{
	if (is_read && policy_check(policy, error))
		return policy;
	policy_destroy(policy);
	return NULL;
}

static void add_initial(struct policy *policy, struct node *entry)
{
	policy->initial = heap_grow(policy->initial, policy->initial_count, sizeof(struct node *));
	policy->initial[policy->initial_count++] = entry;
}

static bool read_tables(struct policy *policy, struct document *document, const yaml_node_t *root)
{
	const yaml_node_t *section = document_member(document, root, "policy");
	yaml_node_t *initial = document_member(document, section, "initial"), *entry;
	yaml_node_t *nodes = document_member(document, section, "nodes");
	if (!document_item(document, initial, 0))
		return document_refuse(
			document, section ? section : root,
			"`policy` needs an `initial` list, which gives each packet's first node");
	for (size_t i = 0; (entry = document_item(document, initial, i)); i++) {
		add_initial(policy, initial_read(document, entry));
		if (!policy->initial[i])
			return false;
	}
	for (size_t i = 0; (entry = document_item(document, nodes, i)); i++) {
		struct node *node = node_read(document, entry);
		if (!node)
			return false;
		const struct node *twin = policy->nodes[node->id];
		if (twin) {
			node_release(node);
			return document_refuse(document, entry, "node %u is already defined at %s", twin->id,
					       twin->origin);
		}
		policy->nodes[node->id] = node;
	}
	return true;
}

struct policy *policy_parse(const char *path, struct span text, struct error *error)
{
	struct policy *policy = heap_zalloc(1, sizeof *policy);
	char *copy = heap_string(path);
	policy->folder = heap_string(dirname(copy));
	free(copy);
	struct document document = { .name = path, .folder = policy->folder, .error = error };
	const yaml_node_t *root = document_open(&document, text);
	bool is_read = root && read_tables(policy, &document, root);
	if (root)
		document_close(&document);
	return checked(policy, is_read, error);
}

static struct node *share(struct node *node)
{
	if (node)
		node->users++;
	return node;
}

/* A copy in which `entry`, if any, stands for the initial entry at `index`. */
static struct policy *copy_with(const struct policy *policy, size_t index, struct node *entry)
{
	struct policy *copy = heap_zalloc(1, sizeof *copy);
	copy->folder = heap_string(policy->folder);
	for (unsigned id = 1; id <= POLICY_NODES_MOST; id++)
		copy->nodes[id] = share(policy->nodes[id]);
	for (size_t i = 0; i <= policy->initial_count; i++) {
		if (i == index && entry)
			add_initial(copy, entry);
		else if (i != index && i < policy->initial_count)
			add_initial(copy, share(policy->initial[i]));
	}
	return copy;
}

static struct node *read_entry(const struct policy *policy, const char *text,
			       struct node *(*read)(struct document *, yaml_node_t *), struct error *error)
{
	struct document document = { .name = "entry", .folder = policy->folder, .error = error };
	yaml_node_t *root = document_open(&document, span_of(text));
	if (!root)
		return NULL;
	struct node *node = read(&document, root);
	document_close(&document);
	return node;
}

struct policy *policy_set_initial(const struct policy *policy, size_t index, const char *entry,
				  struct error *error)
{
	if (index >= policy->initial_count + !!entry) {
		error_set(error, "the initial table has only %zu entries", policy->initial_count);
		return NULL;
	}
	struct node *node = entry ? read_entry(policy, entry, initial_read, error) : NULL;
	if (entry && !node)
		return NULL;
	struct policy *edited = copy_with(policy, index, node);
	return checked(edited, edited->initial_count || error_set(error, "the last entry cannot be removed"),
		       error);
}

static struct policy *replace_node(const struct policy *policy, unsigned id, struct node *node,
				   struct error *error)
{
	struct policy *edited = copy_with(policy, SIZE_MAX, NULL);
	node_release(edited->nodes[id]);
	edited->nodes[id] = node;
	return checked(edited, true, error);
}

struct policy *policy_set_node(const struct policy *policy, const char *entry, struct error *error)
{
	struct node *node = read_entry(policy, entry, node_read, error);
	return node ? replace_node(policy, node->id, node, error) : NULL;
}

struct policy *policy_remove_node(const struct policy *policy, unsigned id, struct error *error)
{
	if (id <= POLICY_NODES_MOST && policy->nodes[id])
		return replace_node(policy, id, NULL, error);
	error_set(error, "there is no node %u", id);
	return NULL;
}

bool policy_same_rules(const struct policy *a, const struct policy *b)
{
	for (unsigned id = 1; id <= POLICY_NODES_MOST; id++) {
		const struct node *first = policy_stream_node(a, id), *second = policy_stream_node(b, id);
		if (first != second &&
		    (!first || !second || strcmp(first->definition, second->definition) != 0))
			return false;
	}
	return true;
}

bool policy_load_rules(const struct policy *policy, struct rule_loader *loader, struct rule_finder *finder,
		       struct error *error)
{
	for (unsigned id = 1; id <= POLICY_NODES_MOST; id++) {
		const struct node *node = policy_stream_node(policy, id);
		if (!node)
			continue;
		rule_loader_node(loader, node->id);
		if (!node->kind->load(node, loader, finder, error))
			return error_prefix(error, "%s: node %u: ", node->origin, id);
	}
	return true;
}

size_t policy_leading_drops(const struct policy *policy, const struct policy_lists **drops, size_t most)
{
	size_t count = 0;
	uint32_t next = policy->initial[0]->kind ? NEXT_OUT : policy->initial[0]->next[ON_MATCH];
	for (; count < most && is_node(next); next = policy->nodes[next]->next[ON_MISMATCH]) {
		const struct node *node = policy->nodes[next];
		if (!filter_lists(node) || node->next[ON_MATCH] != NEXT_DROP)
			break;
		drops[count++] = filter_lists(node);
	}
	return count;
}
