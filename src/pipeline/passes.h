/*
 * The engine taken step by step, for a policy graph. The rules of all nodes are in one rule set, so a packet
 * is reassembled, parsed and scanned once. Each node that it then passes settles its own share of the
 * matches.
 *
 *     engine_prefetch ─ engine_admit ─ engine_examine ─ engine_settle_node ... ─ engine_conclude
 *
 * Other packets may come between admitting and examining, but not between examining and concluding.
 */
#pragma once

#include "pipeline/engine.h"

/* How a node stands to the packet and flow under inspection. */
enum stance {
	STANCE_IN_REACH = 1 << 0, /* the packet may come to it, so its rules are tried */
	STANCE_HAS_FLOW = 1 << 1, /* it sees all of this flow */
	STANCE_STEERS = 1 << 2,	  /* a match changes the packet's way, so it cannot wait */
	STANCE_DROPS = 1 << 3,	  /* a match leads straight to `drop` */
};

/* What the engine asks of the graph. */
struct graph_hooks {
	unsigned (*stance)(struct graph_hooks *hooks, unsigned node);
	/* Comes before the flow's last matches are decided. The flow's packets may still be examined in it.
	 */
	void (*flow_ends)(struct graph_hooks *hooks, struct flow *flow, uint32_t index);
	bool can_drop; /* some edge leads to `drop` */
};

/* NULL takes them away. */
void engine_set_hooks(struct engine *engine, struct graph_hooks *hooks);

/* Gives the flow hashes of up to MAX_BURST packets; 0 for those that have no flow. */
void engine_prefetch(struct engine *engine, const struct packet *packets, unsigned count, uint32_t *hashes);
/* Finds the packet's flow, if it has one. False if that decides it: the flow is blocked, or placed elsewhere.
 */
bool engine_admit(struct engine *engine, struct packet *packet, uint32_t hash, struct flow **flow);
/* From 1 to `flow.capacity`, and the flow's own until it ends. */
uint32_t engine_flow_index(const struct engine *engine, const struct flow *flow);

/* Returns whether anything matched. With `fields_only`, raw bytes and bodies are not read. */
bool engine_examine(struct engine *engine, struct packet *packet, struct flow *flow, bool fields_only);

enum ruling {
	RULING_MATCH = 1 << 0,
	RULING_LOG = 1 << 1,
	RULING_DROP = 1 << 2,	   /* by a drop or reject rule */
	RULING_PASS = 1 << 3,	   /* the rules after it are silenced */
	RULING_PASS_FLOW = 1 << 4, /* and so is the rest of the flow */
};

/* Returns the rulings on the node's share, together. */
unsigned engine_settle_node(struct engine *engine, unsigned node);
/* Logs what was settled. If the graph has dropped the packet, each match acts as a drop rule's would. */
void engine_conclude(struct engine *engine, bool is_dropped);
