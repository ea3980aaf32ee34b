/*
 * Memory for what the packet path reads at random. It lies on huge pages where the kernel allows, since a
 * miss in the TLB costs as much as one in the cache, and in a virtual machine several times that.
 */
#pragma once

#include <stddef.h>

enum { HUGE_PAGE = 2 << 20 };

/* What so many bytes take: whole huge pages, and at least one. */
size_t pages_round_up(size_t bytes);
/* Zeroed, and resident only once it is touched. NULL if there is no room. */
void *pages_reserve(size_t bytes);
/* The same at load time, where no room ends the program. */
void *pages_zalloc(size_t count, size_t size);
/* Makes some resident now, so that no packet waits for the kernel. */
void pages_prefault(void *start, size_t bytes);
/* Takes the size that was asked for. `start` may be NULL. */
void pages_release(void *start, size_t bytes);
