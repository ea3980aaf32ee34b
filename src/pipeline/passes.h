/*
 * The pipeline taken step by step, for a policy graph. The rules of all nodes are in one rule set, so a
 * packet is reassembled, parsed and scanned once. Each node that it then passes decides its own share of the
 * matches.
 *
 *     engine_prefetch ─ engine_admit ─ engine_examine ─ engine_decide_node ... ─ engine_conclude
 *
 * Other packets may come between admitting and examining, but not between examining and concluding.
 */
#pragma once

#include "pipeline/engine.h"
#include "verdict/verdict.h"

/* NULL takes them away. */
void engine_set_hooks(struct engine *engine, struct graph_hooks *hooks);

/* Gives the flow hashes of up to MAX_BURST packets; 0 for those that have no flow. */
void engine_prefetch(struct engine *engine, const struct packet *packets, unsigned count, uint32_t *hashes);
/* Finds the packet's flow, if it has one. False if that decides it: the flow is blocked, or placed elsewhere.
 */
bool engine_admit(struct engine *engine, struct packet *packet, uint32_t hash, struct flow **found);
/* From 1 to `flow.capacity`, and the flow's own until it ends. */
uint32_t engine_flow_index(const struct engine *engine, const struct flow *flow);
/* Returns whether anything matched. With `fields_only`, raw bytes and bodies are not read. */
bool engine_examine(struct engine *engine, struct packet *packet, struct flow *flow, bool fields_only);
/* Returns the enum decision bits of the node's share, together. */
unsigned engine_decide_node(struct engine *engine, unsigned node);
/* Logs what was decided. If the graph has dropped the packet, each match acts as a drop rule's would. */
void engine_conclude(struct engine *engine, bool is_dropped);
/* The packet has come to `drop`. False if its host is exempt. */
bool engine_drop_by_node(struct engine *engine, struct packet *packet, const struct flow *flow,
			 uint16_t node);
