/*
 * What a worker and the control thread share. The worker fills in a ticket for a flow and offers it, and may
 * later recall it once. The control thread returns each offered ticket exactly once, with the card's counts.
 * Both queues have room for every message that can be under way, so none is ever lost.
 */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "offload/offload.h"

enum card_verdict { CARD_DROP, CARD_BYPASS };

/* The kinds of flow that a card may be unable to take. */
enum card_ability {
	CARD_DROPS = 1 << 0,
	CARD_BYPASSES = 1 << 1,
	CARD_TCP_FLAGS = 1 << 2,
	CARD_IPV6 = 1 << 3,
	CARD_VLAN = 1 << 4,
};

struct card_rule {
	struct rte_flow *handle;
	uint16_t port_id;
};

enum ticket_state { TICKET_RETURNED, TICKET_WAITING, TICKET_INSTALLED };

struct ticket {
	/* Written by the worker before it offers the ticket. */
	struct offload_match match; /* from the client to the server */
	uint8_t way_in[2];	    /* a port's index, by enum direction */
	enum card_verdict verdict;
	struct offload_lane *lane;
	_Atomic uint64_t weight; /* the flow's bytes; kept up to date while it waits */

	/* Written by the control thread while it has the ticket. */
	_Atomic uint64_t packets[2], bytes[2];
	uint64_t active_us; /* when the flow may last have sent; 0 if it never got into the card */

	/* The worker's alone. */
	struct flow *flow; /* NULL once it has ended */
	struct ticket *next;
	bool is_recalled;

	/* The control thread's alone. */
	enum ticket_state state;
	struct card_rule rules[2];
	uint64_t due_us, rank;
	TAILQ_ENTRY(ticket) link;
};

struct lane_message {
	struct ticket *ticket;
	bool is_recall;
};

struct offload_lane *lane_create(const struct settings *settings);
void lane_destroy(struct offload_lane *lane);
const struct counters *lane_counters(const struct offload_lane *lane);

/* The control thread's calls. */

/* Sets the enum card_ability bits that say which flows are worth offering. */
void lane_allow(struct offload_lane *lane, unsigned abilities, unsigned port_count);
bool lane_receive(struct offload_lane *lane, struct lane_message *message);
/* Call it for each recall received, once the card no longer has the rules. */
void lane_confirm_recall(struct offload_lane *lane);
void lane_return(struct ticket *ticket);
