/* Rules on raw bytes and headers: each call runs the prefilter, and then detection on what that found. */
#pragma once

#include "pipeline/stages.h"

/* The packet alone. `is_streamed`: its payload has been or will be inspected as part of the stream. */
void raw_packet(struct engine *engine, bool is_streamed);
/* The newest bytes of the current direction's window, and the packet too if they are its payload. */
void raw_chunk(struct engine *engine, struct span bytes);
/* Before reassembly, so that the stream holds what the receiver gets, and a resend compares equal. */
void raw_replace(struct engine *engine);
/* Raw rules run before the parser. This runs those again that can drop and test a flowbit that it has set. */
void raw_repeat(struct engine *engine, struct span bytes);

/* A passive peer reads stream bytes only once they are acknowledged, so a packet's header rules come first.
 */
void raw_headers_first(struct engine *engine);
/*
 * They then run before the service is known. This gives a rule such as `pass http` its turn before the
 * stream's rules have theirs, and `alert http` its turn if the flow ends with no further packet.
 */
void raw_service(struct engine *engine, enum direction direction);
