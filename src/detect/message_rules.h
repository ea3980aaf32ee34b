/* Decides a message's candidates and pending rules, as far as its fields and bodies so far allow. */
#pragma once

#include "detect/detect.h"

/* The current message's. Without room it is NULL, and that limit is met. */
struct message_state *message_state_get(struct detect *detect);
void message_rules_run(struct detect *detect);
