/* Packets that are settled before any rule sees them. */
#pragma once

#include "pipeline/stages.h"

/* Each returns whether the packet is yet to be inspected. This one has no flow. */
bool admit_flowless(struct engine *engine, struct packet *packet);
/* Its flow may be on another worker, or shed. Only with a `place_flow`. */
bool admit_here(struct engine *engine, struct packet *packet, struct flow *flow);

/* For a packet of a flow that is blocked or passed. */
void admit_decided(struct engine *engine, struct packet *packet, struct flow *flow, enum direction direction);
