/*
 * Which nodes a packet may come to, worked out only when the engine asks. Filters are tested ahead of time,
 * so the only doubt is over nodes whose answer depends on state.
 */
#include "policy/walker.h"

void reach_turn_to(struct walker *walker, const struct ticket *ticket)
{
	walker->examined = ticket;
	walker->reach.is_known = false;
}

static size_t push(struct reach_set *reach, size_t depth, uint32_t next)
{
	if (!is_node(next) || reach->stamps[next] == reach->stamp)
		return depth;
	reach->stamps[next] = reach->stamp;
	reach->stack[depth] = (uint16_t)next;
	return depth + 1;
}

/* The node being passed is a member by now, and the rest of the way starts there or at another member. */
static const struct reach_set *explore(struct walker *walker)
{
	const struct policy *policy = walker->config.policy;
	const struct flow_policy *state = walker->examined->state;
	struct reach_set *reach = &walker->reach;
	if (reach->is_known)
		return reach;
	reach->is_known = true;
	reach->has_payload_reader = false;
	reach->stamp++;
	size_t depth = 0;
	for (unsigned i = 0; i < state->member_count; i++)
		if (policy_stream_node(policy, state->members[i]))
			depth = push(reach, depth, state->members[i]);
	struct visit visit = visit_of(walker, walker->examined);
	while (depth) {
		const struct node *node = policy->nodes[reach->stack[--depth]];
		reach->has_payload_reader |= node->kind->reads_payload;
		if (node->kind->is_pure)
			depth = push(reach, depth, node->next[node->kind->test(node, &visit)]);
		else
			depth = push(reach, push(reach, depth, node->next[ON_MATCH]),
				     node->next[ON_MISMATCH]);
	}
	return reach;
}

bool reach_reads_payload(struct walker *walker)
{
	const struct flow_policy *state = walker->examined->state;
	for (unsigned i = 0; i < state->member_count; i++) {
		const struct node *node = walker->config.policy->nodes[state->members[i]];
		if (node && node->kind->reads_payload)
			return true;
	}
	return explore(walker)->has_payload_reader;
}

unsigned reach_stance(struct graph_hooks *hooks, unsigned id)
{
	struct walker *walker = CONTAINER_OF(hooks, struct walker, hooks);
	const struct flow_policy *state = walker->examined->state;
	const struct node *node = policy_stream_node(walker->config.policy, id);
	if (!node)
		return 0;
	unsigned roles = NODE_REACHABLE | (node->next[ON_MATCH] == NEXT_DROP ? NODE_DROPS : 0) |
			 (node->next[ON_MATCH] != node->next[ON_MISMATCH] ? NODE_STEERS : 0);
	unsigned place = member_find(state, id);
	if (place < state->member_count)
		return state->passed & BIT(place) ? 0 : roles | NODE_HAS_FLOW;
	if (walker->examined == &walker->ending)
		return 0;
	const struct reach_set *reach = explore(walker);
	return reach->stamps[id] == reach->stamp ? roles : 0;
}
