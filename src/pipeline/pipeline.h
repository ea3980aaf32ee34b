/* The steps of pipeline.c that a policy graph, or TCP reassembly, also takes a packet through. */
#pragma once

#include "pipeline/stages.h"

/* Whether the packet is yet to be inspected. Here and below, `flow` is NULL if it has none. */
bool pipeline_admit(struct engine *engine, struct packet *packet, struct flow *flow,
		    enum direction direction);
void pipeline_examine(struct engine *engine, struct packet *packet, struct flow *flow,
		      enum direction direction);
void pipeline_conclude(struct engine *engine);

/* `bytes` end the current direction's window. `is_next`: they are all of the next segment in order. */
void pipeline_chunk(struct engine *engine, struct span bytes, void *frame, bool is_next);
