/* Load-time memory that is freed all at once. Its blocks lie side by side, and on huge pages if they are
 * many. */
#pragma once

#include <stddef.h>

/* All zero is an empty one. */
struct pool {
	struct pool_block *blocks;
	size_t room; /* left in the newest block */
};

/* Zeroed, and aligned for any type. */
void *pool_alloc(struct pool *pool, size_t size);
/* The copy is followed by a zero byte, so text can be used as a string. */
void *pool_copy(struct pool *pool, const void *data, size_t size);
/* The same for a block of the heap, which it frees. NULL stays NULL. */
void *pool_adopt(struct pool *pool, void *block, size_t size);
char *pool_string(struct pool *pool, const char *text);
void pool_free(struct pool *pool);

#define POOL_NEW(pool, type) ((type *)pool_alloc(pool, sizeof(type)))
#define POOL_COPY(pool, items, count) pool_copy(pool, items, (count) * sizeof(__typeof__(*(items))))
/* These two set `items`. */
#define POOL_ARRAY(pool, items, count) ((items) = pool_alloc(pool, (count) * sizeof(__typeof__(*(items)))))
#define POOL_ADOPT(pool, items, count)                                                                       \
	((items) = pool_adopt(pool, items, (count) * sizeof(__typeof__(*(items)))))
