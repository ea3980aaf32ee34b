/* What follows a packet's inspection, and a flow's. */
#pragma once

#include "pipeline/stages.h"

/* Applies the actions of the queued matches, and logs them. */
void conclude_matches(struct engine *engine);
/* Gives the flow its flowbits back, and any verdict that waited for this packet's ACK. */
void conclude_flow_state(struct engine *engine);
/* Frees the current flow's inspection state, if it is blocked or passed from here on. */
void conclude_decided_flow(struct engine *engine);

/* The flow table's `on_end`; `user` is the engine. */
flow_end_fn conclude_ended_flow;
/* Logs and remembers why the packet is dropped. */
void conclude_drop(struct engine *engine);
