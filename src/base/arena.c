/*
 * The region is cut into pages. A page serves one size class until its last block is freed, and then any.
 * Freed blocks and pages are reused first, so resident memory follows the peak in use, not the limit.
 *
 * The last few blocks freed of each class wait on a stack, and are the next to be given: they are still in
 * the cache, which their page's other free blocks, and its header, mostly are not.
 *
 * A block larger than a page is a run of pages. Runs are taken from the far end, where single pages seldom
 * lie in their way.
 */
#include "base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/bytes.h"
#include "base/heap.h"
#include "base/pages.h"

enum { PAGE_BYTES = ARENA_LARGEST, SMALLEST = 32, CLASSES = 29, MAX_STACKED = 63, STACKED_LARGEST = 2048 };
/* The commonest large block, a full segment behind a header of two lines, has the last class to itself. */
enum { SEGMENT_CLASS = CLASSES - 1, SEGMENT_BLOCK = 1600 };
/* Blocks past a quarter of a page are a third, a half or all of it. An inflater just fits a third. */
enum {
	THIRD_CLASS = 23,
	THIRD_BLOCK = PAGE_BYTES / 3 / 16 * 16,
	HALF_CLASS = 24,
	WHOLE_CLASS = 26,
	RUN_CLASS
};

struct page {
	LIST_ENTRY(page) link;
	void *freed;
	uint32_t block_size, carved, live;
	uint32_t run_len; /* in the first page of a run */
};

struct stack {
	uint32_t count, block_size;
	void *blocks[MAX_STACKED];
};

LIST_HEAD(page_list, page);

struct arena {
	uint8_t *base;
	size_t page_count, touched, pages_in_use, used;
	uint8_t *class_of_page;
	bool *is_taken; /* by page */
	struct stack stacks[CLASSES];
	struct page_list empty, with_room[CLASSES];
	struct page pages[];
};

/* Classes run 32, 48, 64, 96, 128 and so on, wasting at most a third. */
static unsigned class_of(size_t size)
{
	if (size <= SMALLEST)
		return 0;
	if (size > SEGMENT_BLOCK - CACHE_LINE && size <= SEGMENT_BLOCK)
		return SEGMENT_CLASS;
	if (size > THIRD_BLOCK)
		return size > PAGE_BYTES / 2 ? WHOLE_CLASS : HALF_CLASS;
	unsigned power = 63 - (unsigned)__builtin_clzll(size - 1);
	return 2 * (power - 5) + 1 + (unsigned)((size - 1) >> (power - 1) & 1);
}

static uint32_t block_size_of(unsigned size_class)
{
	if (size_class == THIRD_CLASS || size_class == RUN_CLASS)
		return size_class == THIRD_CLASS ? THIRD_BLOCK : PAGE_BYTES;
	return size_class == SEGMENT_CLASS ? SEGMENT_BLOCK : (size_class & 1 ? 48U : 32U) << size_class / 2;
}

static uint8_t *page_bytes(const struct arena *arena, const struct page *page)
{
	return arena->base + (page - arena->pages) * PAGE_BYTES;
}

static size_t page_number(const struct arena *arena, const void *block)
{
	return (size_t)((const uint8_t *)block - arena->base) / PAGE_BYTES;
}

static struct stack *stack_of(struct arena *arena, const void *block)
{
	return &arena->stacks[arena->class_of_page[page_number(arena, block)]];
}

static bool page_full(const struct page *page)
{
	return !page->freed && page->carved + page->block_size > PAGE_BYTES;
}

struct arena *arena_create(size_t bytes)
{
	size_t page_count = bytes / PAGE_BYTES;
	void *base = pages_reserve(page_count * PAGE_BYTES);
	if (!base)
		return NULL;
	struct arena *arena = heap_zalloc(1, sizeof *arena + page_count * sizeof(struct page));
	arena->base = base;
	arena->page_count = page_count;
	arena->class_of_page = heap_zalloc(page_count, sizeof *arena->class_of_page);
	arena->is_taken = heap_zalloc(page_count, sizeof *arena->is_taken);
	for (unsigned size_class = 0; size_class < CLASSES; size_class++)
		arena->stacks[size_class].block_size = block_size_of(size_class);
	return arena;
}

void arena_prefault(struct arena *arena, size_t bytes)
{
	pages_prefault(arena->base, min_u64(bytes, arena_size(arena)));
}

void arena_destroy(struct arena *arena)
{
	if (!arena)
		return;
	ASAN_UNPOISON_MEMORY_REGION(arena->base, arena->touched * PAGE_BYTES);
	pages_release(arena->base, arena->page_count * PAGE_BYTES);
	free(arena->class_of_page);
	free(arena->is_taken);
	free(arena);
}

/* A free page is on the list if it lies before `touched`. */
static void free_page(struct arena *arena, size_t number)
{
	if (number < arena->touched)
		LIST_INSERT_HEAD(&arena->empty, &arena->pages[number], link);
	else
		ASAN_UNPOISON_MEMORY_REGION(page_bytes(arena, &arena->pages[number]), PAGE_BYTES);
	arena->is_taken[number] = false;
	arena->pages_in_use--;
}

static void free_run(struct arena *arena, size_t first)
{
	const size_t len = arena->pages[first].run_len;
	arena->used -= (len - 1) * PAGE_BYTES; /* arena_free() has counted one page */
	ASAN_POISON_MEMORY_REGION(page_bytes(arena, &arena->pages[first]), len * PAGE_BYTES);
	for (size_t number = first; number < first + len; number++)
		free_page(arena, number);
}

static NEVER_INLINE void give_to_page(struct arena *arena, void *block)
{
	const size_t number = page_number(arena, block);
	struct page *page = &arena->pages[number];
	if (arena->class_of_page[number] == RUN_CLASS) {
		free_run(arena, number);
		return;
	}
	if (page_full(page))
		LIST_INSERT_HEAD(&arena->with_room[arena->class_of_page[number]], page, link);
	ASAN_UNPOISON_MEMORY_REGION(block, sizeof(void *));
	*(void **)block = page->freed;
	ASAN_POISON_MEMORY_REGION(block, sizeof(void *));
	page->freed = block;
	if (!--page->live) {
		LIST_REMOVE(page, link);
		free_page(arena, number);
	}
}

static void empty_stacks(struct arena *arena)
{
	for (struct stack *stack = arena->stacks; stack < arena->stacks + CLASSES; stack++)
		while (stack->count)
			give_to_page(arena, stack->blocks[--stack->count]);
}

static struct page *open_page(struct arena *arena, unsigned size_class)
{
	if (arena->pages_in_use == arena->page_count)
		empty_stacks(arena);
	struct page *page = LIST_FIRST(&arena->empty);
	while (!page && arena->touched < arena->page_count && arena->is_taken[arena->touched])
		arena->touched++;
	if (page) {
		LIST_REMOVE(page, link);
	} else if (arena->touched < arena->page_count) {
		page = &arena->pages[arena->touched++];
		ASAN_POISON_MEMORY_REGION(page_bytes(arena, page), PAGE_BYTES);
	} else {
		return NULL;
	}
	*page = (struct page){ .block_size = block_size_of(size_class) };
	arena->class_of_page[page - arena->pages] = (uint8_t)size_class;
	arena->is_taken[page - arena->pages] = true;
	LIST_INSERT_HEAD(&arena->with_room[size_class], page, link);
	arena->pages_in_use++;
	return page;
}

static NEVER_INLINE void *take_from_page(struct arena *arena, unsigned size_class)
{
	struct page *page = LIST_FIRST(&arena->with_room[size_class]);
	if (!page)
		page = open_page(arena, size_class);
	if (!page)
		return NULL;
	void *block = page->freed;
	if (block) {
		ASAN_UNPOISON_MEMORY_REGION(block, sizeof(void *));
		page->freed = *(void **)block;
		ASAN_POISON_MEMORY_REGION(block, sizeof(void *));
		prefetch_all(page->freed, 2 * (size_t)CACHE_LINE);
	} else {
		block = page_bytes(arena, page) + page->carved;
		page->carved += page->block_size;
	}
	page->live++;
	if (page_full(page))
		LIST_REMOVE(page, link);
	return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	if (size > ARENA_LARGEST)
		return NULL;
	const unsigned size_class = class_of(size);
	struct stack *stack = &arena->stacks[size_class];
	void *block = stack->count ? stack->blocks[--stack->count] : take_from_page(arena, size_class);
	if (!block)
		return NULL;
	arena->used += stack->block_size;
	ASAN_UNPOISON_MEMORY_REGION(block, size);
	return block;
}

/* The first page of the last `len` free ones in a row, or `page_count`. */
static size_t find_run(const struct arena *arena, size_t len)
{
	for (size_t end = arena->page_count; end >= len;) {
		const bool *taken = memchr(arena->is_taken + end - len, true, len);
		if (!taken)
			return end - len;
		const bool *last_free = memrchr(arena->is_taken, false, (size_t)(taken - arena->is_taken));
		end = last_free ? (size_t)(last_free - arena->is_taken) + 1 : 0;
	}
	return arena->page_count;
}

void *arena_alloc_large(struct arena *arena, size_t size)
{
	if (size <= ARENA_LARGEST)
		return arena_alloc(arena, size);
	const size_t len = (size - 1) / PAGE_BYTES + 1, first = find_run(arena, len);
	if (first == arena->page_count)
		return NULL;
	for (size_t number = first; number < first + len; number++) {
		if (number < arena->touched)
			LIST_REMOVE(&arena->pages[number], link);
		arena->is_taken[number] = true;
	}
	arena->class_of_page[first] = RUN_CLASS;
	arena->pages[first].run_len = (uint32_t)len;
	arena->pages_in_use += len;
	arena->used += len * PAGE_BYTES;
	uint8_t *block = page_bytes(arena, &arena->pages[first]);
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
	size_t held = stack_of(arena, block)->block_size;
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
	struct stack *stack = stack_of(arena, block);
	ASAN_POISON_MEMORY_REGION(block, stack->block_size);
	arena->used -= stack->block_size;
	if (stack->count < MAX_STACKED && stack->block_size <= STACKED_LARGEST)
		stack->blocks[stack->count++] = block;
	else
		give_to_page(arena, block);
}

size_t arena_used(const struct arena *arena)
{
	return arena->used;
}

size_t arena_size(const struct arena *arena)
{
	return arena->page_count * PAGE_BYTES;
}

unsigned arena_room(const struct arena *arena, unsigned whole)
{
	/* Free blocks serve only their own size, so only free pages count. */
	return (unsigned)((arena->page_count - arena->pages_in_use) * whole / arena->page_count);
}
