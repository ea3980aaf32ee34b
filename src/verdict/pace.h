/*
 * Pacing. A worker that is short of time or memory drops packets before its streams have seen them. TCP slows
 * down and sends them again, and then they are inspected in full. Every flow gets a turn within seconds, so
 * none is cut.
 */
#pragma once

#include "detect/detector.h"

/* Call it once a burst, and when the reserve of time changes. Sets `is_pressed`. */
void pace_observe(struct detector *detector);
/* Each returns whether it dropped the packet. This one is for a worker that `is_pressed`. */
bool pace_packet(struct detector *detector, struct packet *packet, struct flow *flow,
		 enum direction direction);
/* For a packet that found the flow table full. */
bool pace_flowless(struct detector *detector, struct packet *packet);
/* For a new flow that no worker has room for. Returns false if it is to be inspected here after all. */
bool pace_shed(struct detector *detector, struct packet *packet, struct flow *flow);
