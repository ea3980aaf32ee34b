/* A graph in words, and for Graphviz. */
#include <inttypes.h>

#include "policy/graph.h"

enum { MAX_LABEL_BYTES = 60 };

static void print_next(const char *before, uint32_t next, FILE *out)
{
	if (is_node(next))
		fprintf(out, "%s%u", before, next);
	else
		fprintf(out, "%s%s", before, next == NEXT_OUT ? "out" : "drop");
}

static void print_counts(const struct node_counts *counts, FILE *out)
{
	fprintf(out, "%" PRIu64 " passes, %" PRIu64 " matches, %" PRIu64 " drops", counts->passes,
		counts->matches, counts->drops);
}

static void print_initial(const struct node *entry, FILE *out)
{
	print_next("    - {id: ", entry->next[ON_MATCH], out);
	if (entry->kind)
		fprintf(out, ", %s", entry->definition);
	fprintf(out, "%s}\n", entry->is_urgent ? ", priority: high" : "");
}

static void print_node(const struct node *node, const struct node_counts *node_counts, FILE *out)
{
	fprintf(out, "    - {id: %u, %s", node->id, node->definition);
	print_next(", match: ", node->next[ON_MATCH], out);
	print_next(", mismatch: ", node->next[ON_MISMATCH], out);
	fputs(node_counts ? "}  # " : "}", out);
	if (node_counts)
		print_counts(&node_counts[node->id], out);
	fputc('\n', out);
}

void policy_print(const struct policy *policy, const struct node_counts *node_counts, FILE *out)
{
	fputs("policy:\n  initial:\n", out);
	for (size_t i = 0; i < policy->initial_count; i++)
		print_initial(policy->initial[i], out);
	const char *heading = "  nodes:\n";
	for (unsigned id = 1; id <= MAX_POLICY_NODES; id++) {
		if (!policy->nodes[id])
			continue;
		fputs(heading, out);
		heading = "";
		print_node(policy->nodes[id], node_counts, out);
	}
}

void policy_print_node_counts(const struct policy *policy, const struct node_counts *node_counts, FILE *out)
{
	for (unsigned id = 1; id <= MAX_POLICY_NODES; id++) {
		if (!policy->nodes[id] || !node_counts[id].passes)
			continue;
		fprintf(out, "node %u (%s): ", id, policy->nodes[id]->kind->key);
		print_counts(&node_counts[id], out);
		fputc('\n', out);
	}
}

/* Within a quoted string of the DOT language. */
static void print_label(const char *text, FILE *out)
{
	size_t at = 0;
	for (; text[at] && (at < MAX_LABEL_BYTES || (uint8_t)text[at] > INT8_MAX); at++)
		fprintf(out, strchr("\"\\", text[at]) ? "\\%c" : "%c", text[at]);
	fputs(text[at] ? "..." : "", out);
}

static void draw_initial(const struct node *entry, size_t index, FILE *out)
{
	print_next("\tin -> ", entry->next[ON_MATCH], out);
	fprintf(out, " [label=\"%zu: ", index + 1);
	print_label(entry->kind ? entry->definition : "any", out);
	fprintf(out, "\"%s];\n", entry->is_urgent ? ", style=bold" : "");
}

static void draw_node(const struct node *node, FILE *out)
{
	fprintf(out, "\t%u [shape=box, label=\"%u\\n", node->id, node->id);
	print_label(node->definition, out);
	fprintf(out, "\"];\n\t%u", node->id);
	print_next(" -> ", node->next[ON_MATCH], out);
	fprintf(out, " [label=match];\n\t%u", node->id);
	print_next(" -> ", node->next[ON_MISMATCH], out);
	fputs(" [label=mismatch, style=dashed];\n", out);
}

void policy_print_graph(const struct policy *policy, FILE *out)
{
	fputs("digraph policy {\n", out);
	for (size_t i = 0; i < policy->initial_count; i++)
		draw_initial(policy->initial[i], i, out);
	for (unsigned id = 1; id <= MAX_POLICY_NODES; id++)
		if (policy->nodes[id])
			draw_node(policy->nodes[id], out);
	fputs("}\n", out);
}
