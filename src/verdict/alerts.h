/* The queue in which a packet's matches wait until all are known, and the events that they raise. */
#pragma once

#include "verdict/verdict.h"

/* Room for a verdict's `alerts`, from the heap. */
struct alert *alerts_create(const struct ruleset *ruleset);
/* `message` set it off, or is NULL. */
void alerts_add(struct verdict *verdict, const struct rule *rule, bool holds_for_flow, struct parse *parse,
		struct message *message);
/* Whether the rule has matched in this direction, at this packet. */
bool alerts_have(const struct verdict *verdict, const struct rule *rule);
void alert_raise(struct verdict *verdict, const struct alert *alert);
void alerts_clear(struct verdict *verdict);
/* For a packet of a flow that has `tag_packets` left. */
void alerts_log_tagged(struct verdict *verdict);
