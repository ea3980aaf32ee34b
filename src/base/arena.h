/*
 * The packet path's memory: one region per worker, reserved at start and cut into blocks by size class.
 * Only its worker may call it.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { ARENA_LARGEST = 256 * 1024 };

struct arena;

struct settings;

/* What this process may take: the machine's memory, or its control group's. */
uint64_t machine_memory(void);
/* `memory`, or for 0 a worker's share of the machine's. */
size_t arena_size_for(const struct settings *settings);
struct arena *arena_create(size_t bytes);
/* Has the kernel supply the pages of so many bytes now. */
void arena_prefault(struct arena *arena, size_t bytes);
void arena_destroy(struct arena *arena);

/* Uninitialised and 16-byte aligned; NULL when the arena is full or `size` is past ARENA_LARGEST. */
void *arena_alloc(struct arena *arena, size_t size);
/* The same for any size. A block past ARENA_LARGEST takes a search, and cannot be resized. */
void *arena_alloc_large(struct arena *arena, size_t size);
void *arena_zalloc(struct arena *arena, size_t size);
/* On failure returns NULL and leaves `block` as it was. `block` may be NULL. */
void *arena_resize(struct arena *arena, void *block, size_t size);
void arena_free(struct arena *arena, void *block);

/* Bytes in live blocks. */
size_t arena_used(const struct arena *arena);
size_t arena_size(const struct arena *arena);
/* How much is free, in parts of `whole`. */
unsigned arena_room(const struct arena *arena, unsigned whole);
