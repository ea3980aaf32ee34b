/*
 * Pacing. A worker that is short of time or memory drops packets before its streams have seen them. TCP slows
 * down and sends them again, and then they are inspected in full. Every flow gets a turn within seconds, so
 * none is cut.
 */
#pragma once

#include "verdict/verdict.h"

/* Call it once a burst, and when the reserve of time changes. Sets `pacing.is_on`. */
void pace_observe(struct verdict *verdict, struct flow_table *flows, const struct store *store);
/* Each returns whether it dropped the packet. This one is for when that is set. */
bool pace_packet(struct verdict *verdict, struct packet *packet, struct flow *flow, enum direction direction);
/* For a packet that found the flow table full. */
bool pace_flowless(struct verdict *verdict, struct packet *packet);
/* For a new flow that no worker has room for. Returns false if it is to be inspected here after all. */
bool pace_shed(struct verdict *verdict, struct packet *packet, struct flow *flow);
/* Whether memory is getting short, though not yet so that any flow is paced. */
bool pace_is_near(const struct verdict *verdict);
