/* Where the path of a packet meets a trial. Call these only if `engine->trial` is set. */
#pragma once

#include "pipeline/stages.h"

void trial_begin_burst(struct engine *engine, const struct packet *packets, unsigned count);
void trial_end_burst(struct engine *engine);
void trial_begin_packet(struct engine *engine);
/* Call it after the verdict of the rules in force. */
void trial_conclude(struct engine *engine);
/* Call it before a decided flow's inspection state is freed. */
void trial_hand_over(struct engine *engine);
/* For each later packet of that flow. */
void trial_follow(struct engine *engine, struct packet *packet, struct flow *flow);
