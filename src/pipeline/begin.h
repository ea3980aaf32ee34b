/* Points the stages at a packet, or at a flow that is ending. */
#pragma once

#include "pipeline/stages.h"

/* Either may be NULL. With a flow, the direction is yet to be set. */
void begin_inspection(struct engine *engine, struct packet *packet, struct flow *flow);
/* The current flow's service, direction or rule set has changed, so it meets other rules. */
void regroup_flow(struct engine *engine);
