/* A graph's shape: dangling ids, cycles and unreachable nodes. A chain may be too long for recursion. */
#include "base/heap.h"
#include "policy/graph.h"
#include "rules/load.h"

enum mark { UNSEEN, ON_PATH, FINISHED };

struct search {
	const struct policy *policy;
	uint8_t marks[MAX_POLICY_NODES + 1];
	uint16_t path[MAX_POLICY_NODES];
};

static struct search *search_create(const struct policy *policy)
{
	struct search *search = heap_zalloc(1, sizeof *search);
	search->policy = policy;
	return search;
}

/* An edge of the node that leads to a node with this mark, or NEXT_OUT. */
static uint32_t edge_to(const struct search *search, const struct node *node, enum mark mark)
{
	for (size_t edge = 0; edge < COUNT_OF(node->next); edge++)
		if (is_node(node->next[edge]) && search->marks[node->next[edge]] == mark)
			return node->next[edge];
	return NEXT_OUT;
}

/* Marks all that `start` leads to. Stops at a node that closes a cycle, and returns it. */
static const struct node *explore(struct search *search, uint32_t start)
{
	size_t depth = 0;
	if (is_node(start) && search->marks[start] == UNSEEN)
		search->path[depth++] = (uint16_t)start;
	while (depth) {
		const struct node *node = search->policy->nodes[search->path[depth - 1]];
		search->marks[node->id] = ON_PATH;
		if (edge_to(search, node, ON_PATH))
			return node;
		uint32_t next = edge_to(search, node, UNSEEN);
		if (next)
			search->path[depth++] = (uint16_t)next;
		else
			search->marks[search->path[--depth]] = FINISHED;
	}
	return NULL;
}

static bool check_edges(const struct policy *policy, const struct node *node, struct error *error)
{
	for (size_t edge = 0; node && edge < COUNT_OF(node->next); edge++)
		if (is_node(node->next[edge]) && !policy->nodes[node->next[edge]])
			return error_set(error, "%s: it leads to node %u, which is not defined", node->origin,
					 node->next[edge]);
	return true;
}

bool policy_check(const struct policy *policy, struct error *error)
{
	bool good = true;
	for (size_t i = 0; good && i < policy->initial_count; i++)
		good = check_edges(policy, policy->initial[i], error);
	for (unsigned id = 1; good && id <= MAX_POLICY_NODES; id++)
		good = check_edges(policy, policy->nodes[id], error);

	struct search *search = search_create(policy);
	for (unsigned id = 1; good && id <= MAX_POLICY_NODES; id++) {
		const struct node *last = policy->nodes[id] ? explore(search, id) : NULL;
		if (last)
			good = error_set(error, "%s: node %u leads back to node %u, which makes a cycle",
					 last->origin, last->id, edge_to(search, last, ON_PATH));
	}
	free(search);
	return good;
}

size_t policy_report_unreachable(const struct policy *policy, rule_report_fn *report, void *user)
{
	struct search *search = search_create(policy);
	/* Nothing gets past an entry that has no filter. */
	for (size_t i = 0; i < policy->initial_count && (!i || policy->initial[i - 1]->kind); i++)
		explore(search, policy->initial[i]->next[ON_MATCH]);
	size_t count = 0;
	for (unsigned id = 1; id <= MAX_POLICY_NODES; id++) {
		if (!policy->nodes[id] || search->marks[id] != UNSEEN)
			continue;
		struct error message;
		error_set(&message, "%s: node %u is unreachable", policy->nodes[id]->origin, id);
		report(user, message.text);
		count++;
	}
	free(search);
	return count;
}

static bool leads_to_drop(const struct node *node)
{
	return node && (node->next[ON_MATCH] == NEXT_DROP || node->next[ON_MISMATCH] == NEXT_DROP);
}

bool policy_can_drop(const struct policy *policy)
{
	bool can_drop = false;
	for (size_t i = 0; i < policy->initial_count; i++)
		can_drop |= leads_to_drop(policy->initial[i]);
	for (unsigned id = 1; id <= MAX_POLICY_NODES && !can_drop; id++)
		can_drop = leads_to_drop(policy->nodes[id]);
	return can_drop;
}
