/* Undoes a stack of gzip and deflate codings as the bytes arrive. Bytes that do not inflate pass unchanged.
 */
#pragma once

#include "weir/protocol.h"

enum { INFLATE_LAYERS_MOST = 4 };
enum coding { CODING_GZIP, CODING_DEFLATE };
enum inflate_fault { INFLATE_CORRUPT = 1, INFLATE_BOMB = 2 };

/* Each inflater is some 85 KiB, so a body holds one only while it is inside compressed data. */
struct inflater_pool {
	union inflater *all, *free;
	size_t size, touched;
};

void inflater_pool_init(struct inflater_pool *pool, size_t size);
void inflater_pool_fini(struct inflater_pool *pool);

struct inflation;
typedef void inflation_sink_fn(struct parse *parse, void *user, struct span bytes);

/* `codings` are in the order in which they were applied. NULL if there is no memory. */
struct inflation *inflation_create(struct parse *parse, const enum coding *codings, unsigned count,
				   inflation_sink_fn *sink, void *user);
/* Returns the faults that these bytes revealed. */
unsigned inflation_write(struct parse *parse, struct inflation *inflation, struct span bytes);
/* Passes on what was held back, and frees it all. */
void inflation_finish(struct parse *parse, struct inflation *inflation);
