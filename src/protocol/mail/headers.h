/* A mail's own header section (RFC 5322, 2.2). */
#pragma once

#include "protocol/record/record.h"

/* Takes the next header. Its value may be folded. */
bool mail_header_take(struct span *head, struct span *name, struct span *value);
/* Joins its lines in `room`, without their indents, as Suricata does. */
struct span mail_header_unfold(struct span value, uint8_t *room);
/* Writes members of the `email` object. Its parts are the head and the body's MD5, which may be empty. */
record_write_fn mail_headers_write;
