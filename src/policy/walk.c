/* One packet's passes, from the initial table to its verdict. */
#include "policy/token.h"

enum { BUDGET_FIXED, BUDGET_ADAPTIVE };

void ticket_init(struct ticket *ticket, const struct packet *packet, void *frame, uint32_t hash)
{
	ticket->packet = *packet;
	ticket->frame = frame;
	ticket->flow = NULL;
	ticket->behind = NULL;
	ticket->hash = hash;
	ticket->next = NEXT_OUT;
	ticket->visited = 0;
	ticket->is_started = ticket->is_examined = ticket->is_urgent = ticket->is_over_budget =
		ticket->lacks_token = false;
	ticket->signer = NULL;
}

/* An adaptive budget is whole while the ring is at most half full, and shrinks evenly from there. */
static uint32_t budget(const struct walker *walker)
{
	const struct settings *settings = walker->config.settings;
	uint64_t most = settings->policy_passes, half = settings->policy_ring / 2;
	if (settings->policy_budget == BUDGET_FIXED || walker->waiting <= half)
		return (uint32_t)most;
	uint64_t spare = most - min_u64(most, settings->min_policy_passes);
	return (uint32_t)(most - spare * (walker->waiting - half) / (settings->policy_ring - half));
}

static void meter_add(struct meter *meter, const struct packet *packet)
{
	uint32_t second = (uint32_t)(packet->time_us / US_PER_S);
	if (meter->second != second)
		*meter = (struct meter){ second };
	meter->packets++;
	meter->bytes = (uint32_t)min_u64((uint64_t)meter->bytes + packet->len, UINT32_MAX);
}

static const struct node *initial_entry(struct walker *walker, const struct ticket *ticket)
{
	const struct policy *policy = walker->config.policy;
	struct visit visit = visit_of(walker, ticket);
	for (size_t i = 0; i < policy->initial_count; i++)
		if (!policy->initial[i]->kind || filter_kind.test(policy->initial[i], &visit))
			return policy->initial[i];
	return NULL;
}

/* The next member that the packet has not passed, or NEXT_OUT. */
static uint32_t missed_member(struct walker *walker, const struct ticket *ticket)
{
	const struct flow_policy *state = ticket->state;
	for (unsigned place = 0; place < state->member_count; place++) {
		if (!(ticket->visited & BIT(place)) &&
		    policy_stream_node(walker->config.policy, state->members[place])) {
			COUNT(walker->config.counters, policy_detours);
			return state->members[place];
		}
	}
	return NEXT_OUT;
}

/* What becomes of a packet that cannot go on. Even if it passes, its flow's stream nodes see it first. */
static uint32_t give_up(struct walker *walker, struct ticket *ticket, enum limit limit)
{
	if (!engine_meet_limit(walker->config.engine, &ticket->packet, limit))
		return NEXT_OUT;
	if (!ticket->packet.drop)
		ticket->packet.drop = DROP_uninspected;
	return NEXT_DROP;
}

static void follow(struct walker *walker, struct ticket *ticket, uint32_t next)
{
	if (UNLIKELY(!ticket->passes_left) && is_node(next)) {
		next = ticket->is_over_budget ? NEXT_OUT : give_up(walker, ticket, LIMIT_policy_passes);
		ticket->is_over_budget = true;
	}
	if (next == NEXT_DROP && !ticket->packet.drop &&
	    !engine_drop_by_node(walker->config.engine, &ticket->packet, ticket->flow,
				 is_node(ticket->next) ? (uint16_t)ticket->next : 0))
		next = NEXT_OUT;
	ticket->next = next == NEXT_OUT ? missed_member(walker, ticket) : next;
	if (ticket->next == NEXT_OUT && !ticket->packet.drop) {
		ticket->state->has_gone_out = true;
		ticket->state->has_unseen_payload |= ticket->packet.payload_len && !ticket->is_examined;
	}
}

/* A fragment lacks what filters go by, so its datagram gets the verdict. Only a rule can drop it alone. */
static uint32_t unless_fragment(const struct ticket *ticket, uint32_t next)
{
	return next == NEXT_DROP && ticket->packet.flags & PACKET_FRAGMENT ? NEXT_OUT : next;
}

static void start(struct walker *walker, struct ticket *ticket)
{
	struct engine *engine = walker->config.engine;
	struct flow *flow;
	bool goes_on =
		ticket->packet.ip_version && engine_admit(engine, &ticket->packet, ticket->hash, &flow);
	ticket->is_started = true;
	if (!goes_on)
		return;
	if (!flow)
		ticket->lone = (struct flow_policy){ 0 };
	struct flow_policy *state = flow ? &walker->flows[engine_flow_index(engine, flow)] : &ticket->lone;
	ticket->flow = flow;
	ticket->state = state;
	ticket->passes_left = budget(walker);
	meter_add(&state->meter, &ticket->packet);

	const struct node *entry = initial_entry(walker, ticket);
	if (!state->has_priority)
		state->is_urgent = entry && entry->is_urgent;
	state->has_priority = true;
	ticket->is_urgent = state->is_urgent;
	follow(walker, ticket, entry ? unless_fragment(ticket, entry->next[ON_MATCH]) : NEXT_OUT);
}

static void join(struct ticket *ticket, const struct node *node)
{
	struct flow_policy *state = ticket->state;
	state->members[state->member_count++] = node->id;
	/* Rules that run once a flow have not yet run for a node that comes late. */
	if (ticket->flow && (state->has_gone_out || !ticket->is_examined))
		ticket->flow->addresses_checked = ticket->flow->service_checked = 0;
}

static void examine(struct walker *walker, struct ticket *ticket)
{
	struct engine *engine = walker->config.engine;
	reach_turn_to(walker, ticket);
	ticket->is_examined = true;
	walker->has_matches =
		engine_examine(engine, &ticket->packet, ticket->flow, !reach_reads_payload(walker));
	if (!walker->has_matches)
		engine_conclude(engine, false);
}

static uint32_t pass_stream_node(struct walker *walker, struct ticket *ticket, const struct node *node,
				 bool *matched)
{
	struct flow_policy *state = ticket->state;
	unsigned place = member_find(state, node->id);
	if (UNLIKELY(place == MAX_MEMBERS))
		return give_up(walker, ticket, LIMIT_policy_nodes);
	if (place == state->member_count)
		join(ticket, node);
	ticket->visited |= BIT(place);
	if (!ticket->is_examined)
		examine(walker, ticket);
	/* The engine may have blocked the flow for want of memory, or a stream may be beyond repair. */
	if (UNLIKELY(ticket->packet.drop) && !walker->has_matches)
		return NEXT_DROP;
	if (LIKELY(!walker->has_matches) || state->passed & BIT(place))
		return unless_fragment(ticket, node->next[ON_MISMATCH]);

	unsigned decisions = engine_decide_node(walker->config.engine, node->id);
	if (decisions & DECISION_PASS_FLOW)
		state->passed |= BIT(place);
	*matched = decisions & DECISION_MATCH;
	if (decisions & DECISION_DROP)
		return NEXT_DROP;
	return *matched ? node->next[ON_MATCH] : unless_fragment(ticket, node->next[ON_MISMATCH]);
}

static void take_pass(struct walker *walker, struct ticket *ticket)
{
	const struct node *node = walker->config.policy->nodes[ticket->next];
	bool matched = false;
	uint32_t next;
	if (node->kind->test) {
		struct visit visit = visit_of(walker, ticket);
		matched = node->kind->test(node, &visit);
		next = unless_fragment(ticket, node->next[matched]);
	} else if (node->kind->pass) {
		matched = node->kind->pass(node, walker, ticket);
		next = unless_fragment(ticket, node->next[matched]);
	} else {
		next = pass_stream_node(walker, ticket, node, &matched);
	}
	struct node_counts *counts = &walker->node_counts[node->id];
	count_up(&counts->passes, 1);
	count_up(&counts->matches, matched);
	count_up(&counts->drops, next == NEXT_DROP);
	COUNT(walker->config.counters, policy_passes);
	if (UNLIKELY(walker->config.trace))
		walker->config.trace(walker->config.user, ticket->frame, node->id, matched);
	ticket->passes_left -= ticket->passes_left > 0;
	follow(walker, ticket, next);
}

void walk_step(struct walker *walker, struct ticket *ticket)
{
	if (!ticket->is_started)
		start(walker, ticket);
	if (!is_node(ticket->next))
		return;
	do
		take_pass(walker, ticket);
	while (UNLIKELY(walker->has_matches) && is_node(ticket->next));
	if (UNLIKELY(walker->has_matches)) {
		walker->has_matches = false;
		engine_conclude(walker->config.engine, ticket->next == NEXT_DROP);
	}
	if (UNLIKELY(ticket->lacks_token) && ticket->next == NEXT_OUT && !ticket->packet.drop &&
	    token_is_wanting(ticket))
		ticket->next = give_up(walker, ticket, LIMIT_policy_token);
}

void walk_to_end(struct walker *walker, struct ticket *ticket)
{
	while (!ticket_is_done(ticket))
		walk_step(walker, ticket);
}
