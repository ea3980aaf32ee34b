/* A window is a ring of pieces. window_write.c keeps them, and window_read.c reads through them. */
#pragma once

#include "stream/window.h"

/* The first one's `previous` is not kept up, which spares trimming a cache miss. */
struct piece {
	struct piece *previous, *next; /* the last one's `next` is the first */
	struct window *window;
	void *frame; /* NULL for a copy; for a share, the copy whose block it shows */
	uint8_t *data;
	uint32_t len;
	uint32_t capacity : 31, is_share : 1; /* a share has its copy's capacity */
};
