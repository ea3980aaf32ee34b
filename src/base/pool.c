#include "base/pool.h"

#include <sanitizer/asan_interface.h>
#include <stdalign.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/heap.h"
#include "base/pages.h"

/* Most pools stay small, so the first block comes from the heap. */
enum { FIRST_BLOCK = 256 * 1024 };

#ifdef __SANITIZE_ADDRESS__
enum { GUARD = 16 };
#else
enum { GUARD = 0 };
#endif

struct pool_block {
	struct pool_block *next;
	size_t size;
	alignas(max_align_t) uint8_t bytes[];
};

static void add_block(struct pool *pool, size_t least)
{
	size_t size = sizeof(struct pool_block) + least;
	size = !pool->blocks && size <= FIRST_BLOCK ? FIRST_BLOCK : pages_round_up(size);
	struct pool_block *block = size == FIRST_BLOCK ? heap_zalloc(1, size) : pages_zalloc(1, size);
	*block = (struct pool_block){ pool->blocks, size };
	*pool = (struct pool){ block, size - sizeof *block };
}

void *pool_alloc(struct pool *pool, size_t size)
{
	size_t taken = (size + GUARD + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
	if (!pool->blocks || taken > pool->room)
		add_block(pool, taken);
	pool->room -= taken;
	ASAN_POISON_MEMORY_REGION(pool->blocks->bytes + pool->room + size, taken - size);
	return pool->blocks->bytes + pool->room;
}

void *pool_copy(struct pool *pool, const void *data, size_t size)
{
	void *copy = pool_alloc(pool, size + 1);
	return size ? memcpy(copy, data, size) : copy;
}

void *pool_adopt(struct pool *pool, void *block, size_t size)
{
	void *copy = block ? pool_copy(pool, block, size) : NULL;
	free(block);
	return copy;
}

char *pool_string(struct pool *pool, const char *text)
{
	return pool_copy(pool, text, strlen(text));
}

void pool_free(struct pool *pool)
{
	while (pool->blocks) {
		struct pool_block *block = pool->blocks;
		pool->blocks = block->next;
		ASAN_UNPOISON_MEMORY_REGION(block, block->size);
		if (block->size == FIRST_BLOCK)
			free(block);
		else
			pages_release(block, block->size);
	}
	pool->room = 0;
}
