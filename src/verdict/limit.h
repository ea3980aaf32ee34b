/*
 * The fate of traffic that meets a limit. `uninspected: auto` takes the first of these that applies:
 *
 *   pass    no rule that can drop could apply to the flow, or the run is passive
 *   pace    the worker is short of time or memory: the packet is dropped unseen, and TCP sends it again
 *   block   only a strange sender gets here
 */
#pragma once

#include "detect/detector.h"

enum coverage_depth flow_coverage(const struct detector *detector, struct flow *flow);
/* Whether `auto` guards the flow against something that hides so much of it. `flow` may be NULL, for any. */
bool limit_guards(const struct detector *detector, struct flow *flow, enum coverage_depth hidden);
/* Whether a packet that has met a limit is dropped, by that answer and the setting. */
bool limit_blocks(const struct detector *detector, const struct packet *packet, bool is_guarded);

/* Notes that the packet under inspection met a limit. Only the second counts it. */
void limit_note(struct detector *detector, enum limit limit, enum coverage_depth hidden);
void limit_meet(struct detector *detector, enum limit limit, enum coverage_depth hidden);
/* The same for a limit that keeps one rule from being decided. */
void limit_meet_rule(struct detector *detector, enum limit limit, const struct rule *rule);
/* Acts on what the packet under inspection met. */
void limit_settle(struct detector *detector);

/* Raises an event, if the limit's allowance has room. `flow` may be NULL. */
void limit_log(struct detector *detector, enum limit limit, enum limit_action action,
	       const struct packet *packet, const struct flow *flow);
