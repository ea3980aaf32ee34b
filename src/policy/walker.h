/*
 * One worker's packets on their way through the graph. Each has a ticket.
 *
 *   ring.c   decides whose turn it is, and keeps each flow's packets in order
 *   walk.c   takes a ticket through one node
 *   reach.c  tells the engine which nodes' rules to try
 *
 * The first stream node on a packet's way has the engine examine it, for every stream node that it may yet
 * reach. A packet that matches nothing, as most do, is then done with the engine, and later stream nodes are
 * mismatches at no cost. One that matches takes all its remaining passes at once, so matches never wait on
 * the ring.
 */
#pragma once

#include "pipeline/passes.h"
#include "policy/graph.h"

enum { MAX_MEMBERS = 32, PRIORITIES = 2 };

/* What the graph keeps for a flow. All zero for a new one. */
struct flow_policy {
	struct meter meter;
	bool has_priority, is_urgent, has_gone_out;
	bool has_unseen_payload; /* some went out that no stream node saw */
	bool has_signed_end;	 /* a FIN or RST had a good token */
	uint8_t signed_sides;	 /* as ON_ bits: those whose SYN had a good token */
	uint8_t member_count;
	uint32_t passed;	       /* bits of the members in which a pass rule has fired */
	uint16_t members[MAX_MEMBERS]; /* the stream nodes that have seen the flow, and so must see all of it
					*/
};

struct ticket {
	struct packet packet;
	void *frame;
	struct flow *flow; /* or NULL */
	struct flow_policy *state;
	struct ticket *behind; /* the next of its lane, or the next free one */
	uint32_t hash;
	uint32_t next;
	uint32_t visited; /* bits of the flow's members */
	uint32_t passes_left;
	bool is_started, is_examined, is_urgent, is_over_budget;
	bool lacks_token;		 /* though its side of the connection is signed */
	const struct token_node *signer; /* or NULL */
	struct flow_policy lone;	 /* stands in when there is no flow */
};

/* The tickets whose flow hashes end alike, in the order they came. Only the first is on the ring. */
struct lane {
	struct ticket *first, *last;
};

struct ring {
	struct ticket **slots;
	uint32_t head, tail;
};

/* The stream nodes that the packet under examination may come to. */
struct reach_set {
	bool is_known, has_payload_reader;
	uint64_t stamp;
	uint64_t stamps[MAX_POLICY_NODES + 1]; /* by id */
	uint16_t stack[MAX_POLICY_NODES];
};

struct walker {
	struct walker_config config;
	struct graph_hooks hooks;
	struct flow_policy *flows; /* by the flow's index */

	struct ticket *tickets, *free_tickets;
	uint32_t waiting; /* tickets in use */
	uint32_t ring_mask, lane_mask, turn;
	struct ring rings[PRIORITIES]; /* by `is_urgent` */
	struct lane *lanes;

	const struct ticket *examined; /* what the engine's questions are about */
	struct ticket ending;	       /* stands in for a packet when a flow ends */
	bool has_matches;
	struct reach_set reach;

	struct node_counts node_counts[MAX_POLICY_NODES + 1];
	uint8_t scratch[VISIT_SCRATCH_BYTES];
};

static inline struct visit visit_of(struct walker *walker, const struct ticket *ticket)
{
	return (struct visit){ &walker->config,
			       &ticket->packet,
			       ticket->flow,
			       ticket->state->meter,
			       !ticket->state->has_gone_out,
			       walker->scratch };
}

/* The node's place among the flow's members, or `member_count`. */
static inline unsigned member_find(const struct flow_policy *state, unsigned id)
{
	unsigned place = 0;
	while (place < state->member_count && state->members[place] != id)
		place++;
	return place;
}

static inline bool ticket_is_done(const struct ticket *ticket)
{
	return ticket->is_started && !is_node(ticket->next);
}

/* walk.c */

void ticket_init(struct ticket *ticket, const struct packet *packet, void *frame, uint32_t hash);
/* Makes the ticket's next pass, if it has one left. */
void walk_step(struct walker *walker, struct ticket *ticket);
void walk_to_end(struct walker *walker, struct ticket *ticket);

/* reach.c */

void reach_turn_to(struct walker *walker, const struct ticket *ticket);
/* Whether any node in reach reads raw bytes and bodies. */
bool reach_reads_payload(struct walker *walker);
unsigned reach_stance(struct graph_hooks *hooks, unsigned id);
