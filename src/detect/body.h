/* The current message's bodies: their windows, and the candidates that their bytes bring. */
#pragma once

#include "detect/detect.h"

/* NULL without room. */
struct body *body_open(struct detect *detect, unsigned field);
void body_extend(struct detect *detect, struct body *body, struct span bytes);
void body_complete(struct detect *detect, struct body *body);
void body_close(struct detect *detect, struct body *body);

/* Adds the rules with fields whose fast pattern the raw stream has shown in this turn. */
void candidates_from_stream(struct detect *detect);
