/* A frame as a capture file gives it. */
#pragma once

#include "port/link.h"

struct captured {
	struct span bytes; /* last until the next read */
	uint64_t time_us;
	uint32_t wire_len;
	uint8_t format; /* index into link_formats */
};

/* Takes the frame of this index among those read at once. */
typedef void captured_fn(void *user, unsigned index, const struct captured *frame);
