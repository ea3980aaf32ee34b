/* Decoder and stream events: finds a packet's, counts and logs them, and tries the rules that name them. */
#pragma once

#include "pipeline/stages.h"

/* Sets `audits` from what the rules, logs and settings ask for. Call it whenever the rule set changes. */
void audit_plan(struct engine *engine);

/* Before and after the current packet is examined, if `audits` is not 0. The packet need not be IP. */
void audit_begin(struct engine *engine, enum direction direction);
void audit_end(struct engine *engine);
