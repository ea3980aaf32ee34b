/* Evidence as packets that can be replayed. */
#pragma once

#include "verdict/blocks.h"

/* Each is an Ethernet frame, which lasts for the call. */
typedef void frame_fn(void *user, struct span frame, uint64_t time_us);

/* What the stream held becomes a handshake and segments. The packet that was blocked comes last, as it was
 * sent. */
void evidence_each_frame(const struct block *block, const struct evidence *evidence,
			 const struct settings *settings, frame_fn *take, void *user);
