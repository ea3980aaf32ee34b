/*
 * Other ways to read a TCP flow's bytes, where weir cannot know which one the receiver takes:
 *
 *   reversed      the flow was met in the middle, and its server may be the client
 *   out of band   the receiver may take urgent bytes out of the stream (RFC 6093)
 *   alone         a segment has no known place in the stream, and yet its receiver may take it
 *
 * Each reading is a flow of its own that is in no table. It is given the real flow's bytes and shares its
 * flowbits, and its matches count as the real flow's unless the same packet has made them already. A passive
 * run has none, and so alerts as the peers do.
 */
#pragma once

#include "pipeline/stages.h"

/* For a flow whose first packet is no SYN. */
void readings_doubt_direction(struct engine *engine);
/* For a segment with URG, before its stream takes it. False if it must not be forwarded. */
bool readings_note_urgent(struct engine *engine, enum direction direction);

/* For a flow that `has_readings`, after its own inspection of the same. */
void readings_take(struct engine *engine, enum direction direction, struct span bytes);
void readings_gap(struct engine *engine, enum direction direction, uint64_t len);
void readings_close(struct engine *engine, enum direction direction);
void readings_end(struct engine *engine);

/* Tries the rules that can drop on the packet's payload, as if a connection began with it. */
void readings_inspect_alone(struct engine *engine, enum direction direction);
