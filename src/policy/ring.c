/*
 * The recirculation ring. An arrival gets its first pass at once, and the ring gets the time that is left.
 *
 * Only the oldest ticket of a lane is on the ring. The others have not begun, not even to look up their flow,
 * so within a flow everything happens as if packets went through the graph one at a time.
 */
#include "base/heap.h"
#include "policy/token.h"

enum {
	LANES_PER_TICKET = 16,
	PASSES_PER_GAP = 8,   /* for each place in a burst that no arrival took */
	MIN_PASSES = 32,      /* in each turn, so that the ring cannot starve */
	NORMAL_TURN_EVERY = 4 /* and so that high priority cannot starve the rest */
};

static struct lane *lane_of(struct walker *walker, uint32_t hash)
{
	return &walker->lanes[hash & walker->lane_mask];
}

static void ring_push(struct walker *walker, struct ticket *ticket, bool is_urgent)
{
	struct ring *ring = &walker->rings[is_urgent];
	ring->slots[ring->tail++ & walker->ring_mask] = ticket;
}

/* Some ticket must be waiting. */
static struct ticket *ring_pop(struct walker *walker)
{
	struct ring *ring = &walker->rings[++walker->turn % NORMAL_TURN_EVERY != 0];
	if (ring->head == ring->tail)
		ring = &walker->rings[ring == walker->rings];
	return ring->slots[ring->head++ & walker->ring_mask];
}

static void leave(struct walker *walker, struct ticket *ticket)
{
	lane_of(walker, ticket->hash)->first = ticket->behind;
	if (ticket->behind)
		ring_push(walker, ticket->behind, ticket->is_urgent);
	if (UNLIKELY(ticket->signer))
		token_sign(walker, ticket);
	walker->config.done(walker->config.user, ticket->frame, &ticket->packet);
	ticket->behind = walker->free_tickets;
	walker->free_tickets = ticket;
	walker->waiting--;
}

static void serve(struct walker *walker, struct ticket *ticket)
{
	walk_step(walker, ticket);
	if (ticket_is_done(ticket))
		leave(walker, ticket);
	else
		ring_push(walker, ticket, ticket->is_urgent);
}

static void serve_ring(struct walker *walker)
{
	COUNT(walker->config.counters, policy_recirculated);
	serve(walker, ring_pop(walker));
}

static struct ticket *take_ticket(struct walker *walker)
{
	if (UNLIKELY(!walker->free_tickets))
		COUNT(walker->config.counters, policy_ring_full);
	while (!walker->free_tickets)
		serve_ring(walker);
	struct ticket *ticket = walker->free_tickets;
	walker->free_tickets = ticket->behind;
	walker->waiting++;
	return ticket;
}

void walker_submit(struct walker *walker, const struct packet *packets, void *const *frames, unsigned count)
{
	uint32_t hashes[MAX_BURST];
	engine_prefetch(walker->config.engine, packets, count, hashes);
	for (unsigned i = 0; i < count; i++) {
		struct ticket *ticket = take_ticket(walker);
		struct lane *lane = lane_of(walker, hashes[i]);
		ticket_init(ticket, &packets[i], frames[i], hashes[i]);
		if (lane->first) {
			COUNT(walker->config.counters, policy_waited);
			lane->last = lane->last->behind = ticket;
		} else {
			*lane = (struct lane){ ticket, ticket };
			serve(walker, ticket);
		}
	}
}

unsigned walker_recirculate(struct walker *walker, unsigned arrivals)
{
	unsigned gaps = MAX_BURST - (unsigned)min_u64(arrivals, MAX_BURST), passes = 0;
	for (; walker->waiting && passes < MIN_PASSES + gaps * PASSES_PER_GAP; passes++)
		serve_ring(walker);
	return passes;
}

void walker_drain(struct walker *walker)
{
	while (walker->waiting)
		serve_ring(walker);
}

void walker_inspect(struct walker *walker, struct packet *packet)
{
	struct ticket ticket;
	uint32_t hash;
	walker_drain(walker);
	engine_prefetch(walker->config.engine, packet, 1, &hash);
	ticket_init(&ticket, packet, NULL, hash);
	walk_to_end(walker, &ticket);
	*packet = ticket.packet;
}

void walker_switch(struct walker *walker, const struct policy *policy)
{
	walker_drain(walker);
	walker->config.policy = policy;
	walker->hooks.can_drop = policy_can_drop(policy);
}

/* A flow may be evicted while its packet is on the ring. The packet then finishes first, and leaves in turn.
 */
static void flow_ends(struct graph_hooks *hooks, struct flow *flow, uint32_t index)
{
	struct walker *walker = CONTAINER_OF(hooks, struct walker, hooks);
	struct ticket *ticket = lane_of(walker, flow->hash)->first;
	if (ticket && ticket->flow == flow)
		walk_to_end(walker, ticket);
	walker->ending.lone = walker->flows[index];
	walker->flows[index] = (struct flow_policy){ 0 };
	reach_turn_to(walker, &walker->ending);
}

static bool knows_open(struct graph_hooks *hooks, uint32_t index)
{
	const struct flow_policy *state = &CONTAINER_OF(hooks, struct walker, hooks)->flows[index];
	return state->signed_sides && !state->has_signed_end;
}

/* Each stream node that has seen the flow: its id, high byte first, and whether it has passed the flow. Then
 * what tokens have shown. */
enum { SAVED_MEMBER_BYTES = 3, SAVED_TOKEN_BYTES = 2 };

static void save_flow(struct graph_hooks *hooks, uint32_t index, struct saver *saver)
{
	const struct flow_policy *state = &CONTAINER_OF(hooks, struct walker, hooks)->flows[index];
	uint8_t bytes[MAX_MEMBERS * SAVED_MEMBER_BYTES + SAVED_TOKEN_BYTES], *at = bytes;
	for (unsigned place = 0; place < state->member_count; place++) {
		*at++ = (uint8_t)(state->members[place] >> 8);
		*at++ = (uint8_t)state->members[place];
		*at++ = state->passed >> place & 1;
	}
	*at++ = state->signed_sides;
	*at++ = state->has_unseen_payload;
	save_bytes(saver, (struct span){ bytes, (size_t)(at - bytes) });
}

static void restore_flow(struct graph_hooks *hooks, uint32_t index, struct span saved)
{
	struct walker *walker = CONTAINER_OF(hooks, struct walker, hooks);
	struct flow_policy *state = &walker->flows[index];
	while (saved.len >= SAVED_MEMBER_BYTES && state->member_count < MAX_MEMBERS) {
		const uint8_t *member = span_take(&saved, SAVED_MEMBER_BYTES);
		state->passed |= member[2] ? BIT(state->member_count) : 0;
		state->members[state->member_count++] = load_be16(member);
	}
	if (saved.len == SAVED_TOKEN_BYTES) {
		state->signed_sides = saved.data[0];
		state->has_unseen_payload = saved.data[1];
	}
	/* The engine is about to inspect the flow's last bytes again, with no packet. */
	walker->ending.lone = *state;
	reach_turn_to(walker, &walker->ending);
}

struct walker *walker_create(const struct walker_config *config)
{
	const struct settings *settings = config->settings;
	struct walker *walker = heap_zalloc(1, sizeof *walker);
	uint32_t slots = 1;
	while (slots < settings->policy_ring)
		slots *= 2;
	walker->config = *config;
	walker->hooks = (struct graph_hooks){ reach_stance, flow_ends,	  policy_can_drop(config->policy),
					      save_flow,    restore_flow, knows_open };
	walker->flows = heap_zalloc(settings->flow_capacity + 1, sizeof *walker->flows);
	walker->ending.state = &walker->ending.lone;
	walker->ring_mask = slots - 1;
	walker->lane_mask = slots * LANES_PER_TICKET - 1;
	walker->lanes = heap_zalloc(walker->lane_mask + 1, sizeof *walker->lanes);
	for (unsigned i = 0; i < PRIORITIES; i++)
		walker->rings[i].slots = heap_zalloc(slots, sizeof(struct ticket *));
	walker->free_tickets = walker->tickets = heap_zalloc(settings->policy_ring, sizeof *walker->tickets);
	for (size_t i = 1; i < settings->policy_ring; i++)
		walker->tickets[i - 1].behind = &walker->tickets[i];
	engine_set_hooks(config->engine, &walker->hooks);
	return walker;
}

void walker_destroy(struct walker *walker)
{
	if (!walker)
		return;
	walker_drain(walker);
	engine_flush(walker->config.engine);
	engine_set_hooks(walker->config.engine, NULL);
	for (unsigned i = 0; i < PRIORITIES; i++)
		free(walker->rings[i].slots);
	free(walker->tickets);
	free(walker->lanes);
	free(walker->flows);
	free(walker);
}

void walker_add_node_counts(const struct walker *walker, struct node_counts *sums)
{
	for (unsigned id = 1; id <= MAX_POLICY_NODES; id++) {
		const struct node_counts *counts = &walker->node_counts[id];
		sums[id].passes += __atomic_load_n(&counts->passes, __ATOMIC_RELAXED);
		sums[id].matches += __atomic_load_n(&counts->matches, __ATOMIC_RELAXED);
		sums[id].drops += __atomic_load_n(&counts->drops, __ATOMIC_RELAXED);
	}
}
