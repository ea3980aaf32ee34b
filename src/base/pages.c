#include "base/pages.h"

#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <sys/mman.h>

#include "base/heap.h"

size_t pages_round_up(size_t bytes)
{
	return bytes ? (bytes + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE : HUGE_PAGE;
}

void *pages_reserve(size_t bytes)
{
	size_t size = pages_round_up(bytes);
	uint8_t *wider = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (wider == MAP_FAILED)
		return NULL;
	size_t before = -(uintptr_t)wider % HUGE_PAGE;
	if (before)
		munmap(wider, before);
	munmap(wider + before + size, HUGE_PAGE - before);
	madvise(wider + before, size, MADV_HUGEPAGE);
	ASAN_POISON_MEMORY_REGION(wider + before + bytes, size - bytes);
	return wider + before;
}

void *pages_zalloc(size_t count, size_t size)
{
	void *start = pages_reserve(count * size);
	if (!start)
		heap_exhausted();
	return start;
}

void pages_prefault(void *start, size_t bytes)
{
	madvise(start, bytes, MADV_POPULATE_WRITE);
}

void pages_release(void *start, size_t bytes)
{
	if (!start)
		return;
	ASAN_UNPOISON_MEMORY_REGION((uint8_t *)start + bytes, pages_round_up(bytes) - bytes);
	munmap(start, pages_round_up(bytes));
}
