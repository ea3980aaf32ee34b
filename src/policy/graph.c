/* Making, editing and destroying graphs. */
#include "policy/graph.h"

#include <libgen.h>

#include "base/heap.h"
#include "base/syntax.h"
#include "policy/filter.h"
#include "rules/load.h"

void policy_destroy(struct policy *policy)
{
	if (!policy)
		return;
	for (size_t i = 0; i < policy->initial_count; i++)
		node_release(policy->initial[i]);
	for (unsigned id = 1; id <= MAX_POLICY_NODES; id++)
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

/* Included files may each have a section. The last with a table is the graph, and the others hold settings.
 */
static const yaml_node_t *section_find(struct document *document, const yaml_node_t *root)
{
	const yaml_node_t *section = document_member(document, root, "policy"), *value;
	yaml_node_t *key;
	for (size_t i = 0; (value = document_pair(document, root, i, &key)); i++)
		if (syntax_is((const char *)key->data.scalar.value, "policy") &&
		    (document_member(document, value, "initial") ||
		     document_member(document, value, "nodes")))
			section = value;
	return section;
}

/* A table that the section gives twice, by way of an include, would lose one of the two. */
static bool has_single_tables(struct document *document, const yaml_node_t *section)
{
	yaml_node_t *key, *value;
	for (size_t i = 0; (value = document_pair(document, section, i, &key)); i++) {
		const char *name = (const char *)key->data.scalar.value;
		if (syntax_is(name, "initial nodes") && document_member(document, section, name) != value)
			return document_refuse(document, key, "`%s` is given twice", name);
	}
	return true;
}

static bool read_tables(struct policy *policy, struct document *document, const yaml_node_t *root)
{
	const yaml_node_t *section = section_find(document, root);
	if (!has_single_tables(document, section))
		return false;
	char *file = heap_string(document_file(document, section ? section : root));
	document->folder = policy->folder = heap_string(dirname(file));
	free(file);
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
	struct document document = { .name = path, .error = error };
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
	for (unsigned id = 1; id <= MAX_POLICY_NODES; id++)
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
	if (id <= MAX_POLICY_NODES && policy->nodes[id])
		return replace_node(policy, id, NULL, error);
	error_set(error, "there is no node %u", id);
	return NULL;
}

/* Replaces a node that has files by one that is read afresh from its definition. */
static bool files_reread(const struct policy *policy, struct node **place, const char *name, FILE *report,
			 struct error *error)
{
	struct node *old = *place;
	if (!old->kind || !old->kind->has_files || !old->kind->has_files(old))
		return true;
	char *entry;
	if (asprintf(&entry, "{id: 1, match: out, mismatch: out, %s}", old->definition) < 0)
		heap_exhausted();
	struct node *node = read_entry(policy, entry, node_read, error);
	free(entry);
	if (!node) {
		/* The entry's own place means nothing to the reader of the message. */
		struct error cause = *error;
		const char *reason = strstr(cause.text, ": ");
		return error_set(error, "%s: %s", name, reason ? reason + strlen(": ") : cause.text);
	}
	if (!old->kind->files_differ(old, node, name, report)) {
		node_release(node);
		return true;
	}
	memcpy(node->next, old->next, sizeof node->next);
	node->id = old->id;
	node->is_urgent = old->is_urgent;
	free(node->origin);
	node->origin = heap_string(old->origin);
	node_release(old);
	*place = node;
	return true;
}

bool policy_reread_lists(const struct policy *policy, struct policy **reread, FILE *report,
			 struct error *error)
{
	struct policy *copy = copy_with(policy, SIZE_MAX, NULL);
	char name[sizeof "initial entry 18446744073709551615"];
	bool good = true, differs = false;
	for (size_t i = 0; good && i < policy->initial_count; i++) {
		snprintf(name, sizeof name, "initial entry %zu", i + 1);
		good = files_reread(policy, &copy->initial[i], name, report, error);
		differs |= copy->initial[i] != policy->initial[i];
	}
	for (unsigned id = 1; good && id <= MAX_POLICY_NODES; id++) {
		if (!policy->nodes[id])
			continue;
		snprintf(name, sizeof name, "node %u", id);
		good = files_reread(policy, &copy->nodes[id], name, report, error);
		differs |= copy->nodes[id] != policy->nodes[id];
	}
	*reread = good && differs ? copy : NULL;
	if (!*reread)
		policy_destroy(copy);
	return good;
}

bool policy_same_rules(const struct policy *a, const struct policy *b)
{
	for (unsigned id = 1; id <= MAX_POLICY_NODES; id++) {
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
	for (unsigned id = 1; id <= MAX_POLICY_NODES; id++) {
		const struct node *node = policy_stream_node(policy, id);
		if (!node)
			continue;
		rule_loader_node(loader, node->id);
		if (!node->kind->load(node, loader, finder, error))
			return error_prefix(error, "%s: node %u: ", node->origin, id);
	}
	return true;
}

size_t policy_leading_drops(const struct policy *policy, const struct header_lists **drops, size_t most)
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
