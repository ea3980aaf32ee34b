/*
 * The fate of traffic that meets a limit. `uninspected: auto` takes the first of these that applies:
 *
 *   pass    no rule that can drop could apply to the flow, or the run is passive
 *   pace    the worker is short of time or memory: the packet is dropped unseen, and TCP sends it again
 *   block   only a strange sender gets here
 */
#pragma once

#include "verdict/verdict.h"

enum coverage_depth flow_coverage(const struct verdict *verdict, struct flow *flow);
/* Whether `auto` guards the flow against something that hides so much of it. `flow` may be NULL, for any. */
bool limit_guards(const struct verdict *verdict, struct flow *flow, enum coverage_depth hidden);
/* Whether a packet that has met a limit is dropped, by that answer and the setting. */
bool limit_blocks(const struct verdict *verdict, const struct packet *packet, bool is_guarded);

/* Notes that the packet under inspection met a limit. Only the second counts it. */
void limit_note(struct verdict *verdict, enum limit limit, enum coverage_depth hidden);
void limit_meet(struct verdict *verdict, enum limit limit, enum coverage_depth hidden);
/* The same for a limit that keeps one rule from being decided. */
void limit_meet_rule(struct verdict *verdict, enum limit limit, const struct rule *rule);
/* Acts on what the packet under inspection met. */
void limit_apply(struct verdict *verdict);
/* Counts and logs a packet that could not be taken apart, and gives its fate. */
enum drop_reason limit_meet_undecoded(struct verdict *verdict, const struct packet *packet, enum limit limit);
/* Whether the current flow's ambiguous segments are dropped, inline. */
bool limit_drops_ambiguous(const struct verdict *verdict);
/* The current flow's. Without room it is NULL, and that limit is met. */
struct flow_storage *limit_storage(struct verdict *verdict);

/* Raises an event, if the limit's allowance has room. `flow` may be NULL. */
void limit_log(struct verdict *verdict, enum limit limit, enum limit_action action,
	       const struct packet *packet, const struct flow *flow);
