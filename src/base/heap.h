/* Load-time allocation. Running out of heap while loading ends the program with a message. */
#pragma once

#include <stddef.h>
#include <stdio.h>

_Noreturn void heap_exhausted(void);
void *heap_zalloc(size_t count, size_t size);
void *heap_copy(const void *data, size_t size);
char *heap_string(const char *text);
/* A stream into memory. Once it is closed, the caller frees `*text`. */
FILE *heap_stream(char **text, size_t *len);
void *heap_grow(void *items, size_t count, size_t size);

/* Adds a zeroed element to an array that only this macro has grown, and yields its address. */
#define APPEND(items, count) ((items) = heap_grow((items), (count), sizeof *(items)), &(items)[(count)++])
