/* The buffers that rules read: fetched from the parser, transformed, and cached for the moment. */
#pragma once

#include "detect/detect.h"

/* Turns to a message, or with NULL to raw bytes, and forgets cached values. */
void buffers_reset(struct detect *detect, struct message *message);
/* Room that lasts until then. Without any it is NULL, and that limit is met. */
uint8_t *buffers_scratch(struct detect *detect, size_t len);

/* The `view` of struct match. */
bool buffers_view(struct match *match, const struct buffer *buffer, unsigned index, struct view *view);
/* The same for a field of this message that is no stream. */
bool buffers_field(struct detect *detect, const struct buffer *buffer, unsigned field, unsigned index,
		   struct span *bytes);
/* The open body of that field, or NULL. */
struct body *buffers_body(const struct detect *detect, int field);
