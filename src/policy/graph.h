/* The graph: its nodes by id, and the initial table. */
#pragma once

#include "policy/node.h"

struct policy {
	struct node **initial;
	size_t initial_count;
	char *folder;
	struct node *nodes[MAX_POLICY_NODES + 1]; /* by id */
};

/* The stream node with this id, or NULL. */
static inline const struct node *policy_stream_node(const struct policy *policy, unsigned id)
{
	const struct node *node = policy->nodes[id];
	return node && node->kind->load ? node : NULL;
}

/* read.c. Both return NULL after refusing. */
struct node *node_read(struct document *document, yaml_node_t *entry);
struct node *initial_read(struct document *document, yaml_node_t *entry);
/* It may be NULL. */
void node_release(struct node *node);

/* Whether any edge leads to `drop`. */
bool policy_can_drop(const struct policy *policy);
/* check.c: no dangling id, and no cycle. */
bool policy_check(const struct policy *policy, struct error *error);
