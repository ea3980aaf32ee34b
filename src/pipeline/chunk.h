/* What must be done around the inspection of a chunk: the next bytes, in order, of one direction of a stream.
 */
#pragma once

#include "pipeline/stages.h"

/* The current direction has sent so many more bytes. If it was the other's turn, that has ended. */
void chunk_take_turn(struct engine *engine, uint64_t len);
/* Checks that the window still has what rules must see, and lengthens it for those that state a span. */
void chunk_check_window(struct engine *engine, size_t len);
/* The parser goes first, since only it can tell whether the ciphertext still is one. */
void chunk_inspect_encrypted(struct engine *engine, struct span bytes, void *frame);
