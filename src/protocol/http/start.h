/* Tells a start line of HTTP/1 from other bytes by its beginning. */
#pragma once

#include "protocol/protocol.h"

enum { MAX_START_BYTES = 30 };

/* PROBE_NO, PROBE_YES or, with fewer than MAX_START_BYTES bytes, PROBE_MORE. */
enum probe http_start_test(enum direction direction, struct span bytes);
/* Whether that test said no only because a method, or the space after it, goes on for too long. */
bool http_start_is_overlong(struct span bytes);
enum probe http_start_probe(const struct parse *parse, struct span bytes);
