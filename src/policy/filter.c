/* The `filter` node: a tcpdump expression, or lists of addresses, ports and VLANs. */
#include "policy/filter.h"

#include "base/heap.h"

struct filter_node {
	struct lists *lists; /* or NULL, for the expression */
	struct bpf_program expression;
};

static bool parse(struct node *node, struct document *document, yaml_node_t *value, yaml_node_t *variables)
{
	struct filter_node *filter = node->data = heap_zalloc(1, sizeof *filter);
	if (value->type != YAML_MAPPING_NODE)
		return expression_compile(&filter->expression, document, value);
	filter->lists = lists_read(document, value);
	return filter->lists;
}

static void destroy(void *data)
{
	struct filter_node *filter = data;
	lists_destroy(filter->lists);
	expression_fini(&filter->expression);
	free(filter);
}

static bool test(const struct node *node, const struct visit *visit)
{
	const struct filter_node *filter = node->data;
	return filter->lists ? lists_fit(filter->lists, visit->packet)
			     : expression_fits(&filter->expression, visit);
}

static const struct lists *own_lists(const struct node *node)
{
	return node->kind == &filter_kind ? ((const struct filter_node *)node->data)->lists : NULL;
}

const struct header_lists *filter_lists(const struct node *node)
{
	const struct lists *lists = own_lists(node);
	return lists ? lists_sets(lists) : NULL;
}

static bool has_files(const struct node *node)
{
	return own_lists(node) && lists_file_items(own_lists(node));
}

static bool files_differ(const struct node *old, const struct node *node, const char *name, FILE *report)
{
	const struct lists *before = own_lists(old), *now = own_lists(node);
	if (lists_equal(before, now))
		return false;
	fprintf(report, "changed: the lists of %s, from %zu lines to %zu\n", name, lists_file_items(before),
		lists_file_items(now));
	return true;
}

const struct node_kind filter_kind = { .key = "filter",
				       .parse = parse,
				       .destroy = destroy,
				       .test = test,
				       .is_pure = true,
				       .has_files = has_files,
				       .files_differ = files_differ };
