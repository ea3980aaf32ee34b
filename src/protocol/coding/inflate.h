/*
 * Undoes a stack of content codings as the bytes arrive. Where a coding's data ends or turns corrupt, all
 * that a client could have decoded is given, and the bytes from there on pass unchanged.
 */
#pragma once

#include "protocol/coding/coding.h"
#include "protocol/protocol.h"

enum { MAX_INFLATE_LAYERS = 4 };
enum inflate_fault { INFLATE_CORRUPT = 1, INFLATE_BOMB = 2 };

struct inflation;
typedef void inflation_sink_fn(struct parse *parse, void *user, struct span bytes);

/* `codings` are in the order in which they were applied. NULL if there is no memory. */
struct inflation *inflation_create(struct parse *parse, const enum coding *codings, unsigned count,
				   inflation_sink_fn *sink, void *user);
/* Returns the faults that these bytes revealed. */
unsigned inflation_write(struct parse *parse, struct inflation *inflation, struct span bytes);
/* Passes on what was held back, and frees it all. */
void inflation_finish(struct parse *parse, struct inflation *inflation);
