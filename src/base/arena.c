/*
 * The region is cut into pages. A page serves one size class until its last block is freed, and then any.
 * Freed blocks and pages are reused first, so resident memory follows the peak in use, not the limit.
 */
#include "weir/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "weir/bytes.h"
#include "weir/heap.h"
#include "weir/pages.h"

enum { PAGE_BYTES = ARENA_LARGEST, SMALLEST = 32, CLASSES = 27 };

struct page {
	LIST_ENTRY(page) link;
	void *freed;
	uint32_t block_size, carved, live;
	uint8_t size_class;
};

LIST_HEAD(page_list, page);

struct arena {
	uint8_t *base;
	size_t page_count, touched, pages_in_use, used;
	struct page_list empty, with_room[CLASSES];
	struct page pages[];
};

/* Classes run 32, 48, 64, 96, 128 and so on, wasting at most a third. */
static unsigned class_of(size_t size)
{
	if (size <= SMALLEST)
		return 0;
	unsigned power = 63 - (unsigned)__builtin_clzll(size - 1);
	return 2 * (power - 5) + 1 + (unsigned)((size - 1) >> (power - 1) & 1);
}

static uint8_t *page_bytes(const struct arena *arena, const struct page *page)
{
	return arena->base + (page - arena->pages) * PAGE_BYTES;
}

static struct page *page_of(struct arena *arena, const void *block)
{
	return &arena->pages[(size_t)((const uint8_t *)block - arena->base) / PAGE_BYTES];
}

static bool page_full(const struct page *page)
{
	return !page->freed && page->carved + page->block_size > PAGE_BYTES;
}

struct arena *arena_create(size_t bytes)
{
	size_t page_count = bytes / PAGE_BYTES;
	void *base = pages_reserve(page_count * PAGE_BYTES + ARENA_OVERREAD);
	if (!base)
		return NULL;
	struct arena *arena = heap_zalloc(1, sizeof *arena + page_count * sizeof(struct page));
	arena->base = base;
	arena->page_count = page_count;
	return arena;
}

void arena_prefault(struct arena *arena)
{
	pages_prefault(arena->base, arena->page_count * PAGE_BYTES);
}

void arena_destroy(struct arena *arena)
{
	if (!arena)
		return;
	ASAN_UNPOISON_MEMORY_REGION(arena->base, arena->touched * PAGE_BYTES);
	pages_release(arena->base, arena->page_count * PAGE_BYTES + ARENA_OVERREAD);
	free(arena);
}

static struct page *open_page(struct arena *arena, unsigned size_class)
{
	struct page *page = LIST_FIRST(&arena->empty);
	if (page) {
		LIST_REMOVE(page, link);
	} else if (arena->touched < arena->page_count) {
		page = &arena->pages[arena->touched++];
		ASAN_POISON_MEMORY_REGION(page_bytes(arena, page), PAGE_BYTES);
	} else {
		return NULL;
	}
	*page = (struct page){ .block_size = (size_class & 1 ? 48U : 32U) << size_class / 2,
			       .size_class = (uint8_t)size_class };
	LIST_INSERT_HEAD(&arena->with_room[size_class], page, link);
	arena->pages_in_use++;
	return page;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	if (size > ARENA_LARGEST)
		return NULL;
	unsigned size_class = class_of(size);
	struct page *page = LIST_FIRST(&arena->with_room[size_class]);
	if (!page)
		page = open_page(arena, size_class);
	if (!page)
		return NULL;
	void *block = page->freed;
	if (block) {
		ASAN_UNPOISON_MEMORY_REGION(block, sizeof(void *));
		page->freed = *(void **)block;
		prefetch(page->freed);
		ASAN_POISON_MEMORY_REGION(block, sizeof(void *));
	} else {
		block = page_bytes(arena, page) + page->carved;
		page->carved += page->block_size;
	}
	page->live++;
	arena->used += page->block_size;
	if (page_full(page))
		LIST_REMOVE(page, link);
	ASAN_UNPOISON_MEMORY_REGION(block, size);
	return block;
}

void *arena_zalloc(struct arena *arena, size_t size)
{
	void *block = arena_alloc(arena, size);
	return block ? memset(block, 0, size) : NULL;
}

void *arena_resize(struct arena *arena, void *block, size_t size)
{
	if (!block)
		return arena_alloc(arena, size);
	size_t held = page_of(arena, block)->block_size;
	ASAN_UNPOISON_MEMORY_REGION(block, min_u64(size, held));
	if (size <= held)
		return block;
	void *larger = arena_alloc(arena, size);
	if (larger) {
		memcpy(larger, block, held);
		arena_free(arena, block);
	}
	return larger;
}

void arena_free(struct arena *arena, void *block)
{
	if (!block)
		return;
	struct page *page = page_of(arena, block);
	if (page_full(page))
		LIST_INSERT_HEAD(&arena->with_room[page->size_class], page, link);
	ASAN_UNPOISON_MEMORY_REGION(block, sizeof(void *));
	*(void **)block = page->freed;
	ASAN_POISON_MEMORY_REGION(block, page->block_size);
	page->freed = block;
	arena->used -= page->block_size;
	if (!--page->live) {
		LIST_REMOVE(page, link);
		LIST_INSERT_HEAD(&arena->empty, page, link);
		arena->pages_in_use--;
	}
}

size_t arena_used(const struct arena *arena)
{
	return arena->used;
}

size_t arena_room(const struct arena *arena)
{
	return (arena->page_count - arena->pages_in_use) * PAGE_BYTES;
}
