#include "base/heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void heap_exhausted(void)
{
	fputs("weir: out of memory\n", stderr);
	_Exit(EXIT_FAILURE);
}

static void *checked(void *block)
{
	if (!block)
		heap_exhausted();
	return block;
}

void *heap_zalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *heap_copy(const void *data, size_t size)
{
	void *copy = heap_zalloc(1, size);
	return size ? memcpy(copy, data, size) : copy;
}

char *heap_string(const char *text)
{
	return checked(strdup(text));
}

FILE *heap_stream(char **text, size_t *len)
{
	return checked(open_memstream(text, len));
}

void *heap_grow(void *items, size_t count, size_t size)
{
	/* The capacity is the next power of two, so it need not be stored. */
	if (!(count & (count - 1)))
		items = checked(reallocarray(items, count ? 2 * count : 1, size));
	memset((char *)items + count * size, 0, size);
	return items;
}
