/* Rules on raw TCP streams. */
#pragma once

#include "detect/detect.h"

/* Steps the candidates and the pending rules over `detect->chunk`, and over the packet if that is its
 * payload. */
void detect_stream(struct detect *detect);
/* The sender has finished for now: decides what waited for more. */
void detect_turn_end(struct detect *detect);
/* Makes the flow's windows as long as the rules that may meet it state. */
void detect_fit_windows(struct detect *detect);

/* For a rule that has fields too: the raw bytes that it sees. */
struct view stream_view(struct detect *detect, const struct rule *rule);
/* It is to be tried on the next raw bytes, even if they bring no field. */
void stream_await(struct detect *detect);
