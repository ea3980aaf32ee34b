/* Thresholds, and what drop, reject and pass do to a packet and its flow. */
#pragma once

#include "verdict/verdict.h"

/* Decides, logs and clears the queued matches, where there is no policy graph. */
void actions_apply(struct verdict *verdict);
/* Only decides them. */
void actions_decide(struct verdict *verdict);

/* Counts one against its thresholds and applies its action, unless an earlier pass rule holds. */
unsigned action_decide(struct verdict *verdict, struct alert *alert, bool is_passed);
void action_block(struct verdict *verdict, const struct alert *alert, enum action action);
