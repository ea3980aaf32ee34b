/* What the rule stages ask of a policy graph, whose nodes each own some of the rules. */
#pragma once

#include "base/saved.h"
#include "flow/flow.h"
#include "keywords/rule.h"

/* How a node relates to the packet and flow under inspection. */
enum node_role {
	NODE_REACHABLE = 1 << 0, /* the packet may come to it, so its rules are tried */
	NODE_HAS_FLOW = 1 << 1,	 /* it sees all of this flow */
	NODE_STEERS = 1 << 2,	 /* a match changes the packet's way, so it cannot wait */
	NODE_DROPS = 1 << 3,	 /* a match leads straight to `drop` */
};

struct graph_hooks {
	unsigned (*roles)(struct graph_hooks *hooks, unsigned node);
	/* Comes before the flow's last matches are decided. The flow's packets may still be examined in it.
	 */
	void (*flow_ends)(struct graph_hooks *hooks, struct flow *flow, uint32_t index);
	bool can_drop; /* some edge leads to `drop` */
	/* What the graph keeps for the flow of this index, as counted bytes for the next process. */
	void (*save_flow)(struct graph_hooks *hooks, uint32_t index, struct saver *saver);
	void (*restore_flow)(struct graph_hooks *hooks, uint32_t index, struct span saved);
	/* Whether tokens show the connection to be open, of which the stream may have seen nothing. */
	bool (*knows_open)(struct graph_hooks *hooks, uint32_t index);
};

/* `graph` is NULL without a policy. */
static inline unsigned rule_node_roles(struct graph_hooks *graph, const struct rule *rule)
{
	return LIKELY(!graph) ? NODE_REACHABLE : graph->roles(graph, rule->node);
}
