/* A parser's messages, as protocol/protocol.h describes them. `detect->parse` is that parser's call. */
#pragma once

#include "detect/detect.h"

void detect_fields(struct detect *detect, struct message *message, uint64_t fields);
void detect_body(struct detect *detect, struct message *message, unsigned field, struct span bytes);
void detect_body_end(struct detect *detect, struct message *message, unsigned field);
void detect_message_end(struct detect *detect, struct message *message);
