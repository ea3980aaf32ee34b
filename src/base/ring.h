/* The latest entries of any size, in a fixed space. For one thread. */
#pragma once

#include "base/bytes.h"

/* An entry is known by its position, which only grows. */
struct byte_ring {
	uint8_t *bytes; /* aligned as RING_ALIGNMENT says */
	uint64_t size;	/* a multiple of that */
	uint64_t first, last, end;
};

enum { RING_ALIGNMENT = 16 };

/* Makes room by forgetting the oldest. NULL if it could never fit. */
void *ring_add(struct byte_ring *ring, size_t len, uint64_t *position);
/* No data if it has been forgotten, or the position is the end. */
struct span ring_entry(const struct byte_ring *ring, uint64_t position);
uint64_t ring_next(const struct byte_ring *ring, uint64_t position);
