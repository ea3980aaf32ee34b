/* What one side of a TCP connection takes into the next process: its numbers and flags, and none of its
 * bytes. */
#pragma once

#include "base/saved.h"
#include "stream/stream.h"

void side_save(const struct stream_side *side, struct saver *saver);
/* Into a side that has seen nothing. Its window is empty, and ends where the saved one did. */
void side_restore(struct stream_side *side, struct span *fields);
/* Puts back the last bytes of a side that has just been restored, which has had at least so many. */
void side_restore_bytes(struct stream_context *context, struct stream_side *side, struct span bytes);
