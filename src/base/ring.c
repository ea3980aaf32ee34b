#include "base/ring.h"

struct ring_header {
	_Alignas(RING_ALIGNMENT)
		uint64_t next; /* an entry never wraps, so this may skip the last of the space */
	uint64_t len;
};

static struct ring_header *header_at(const struct byte_ring *ring, uint64_t position)
{
	return (struct ring_header *)(ring->bytes + position % ring->size);
}

void *ring_add(struct byte_ring *ring, size_t len, uint64_t *position)
{
	const uint64_t room =
		(sizeof(struct ring_header) + len + RING_ALIGNMENT - 1) & -(uint64_t)RING_ALIGNMENT;
	const uint64_t left = ring->size - ring->end % ring->size,
		       start = ring->end + (room > left ? left : 0);
	if (room > ring->size)
		return NULL;
	if (ring->first < ring->end)
		header_at(ring, ring->last)->next = start;
	else
		ring->first = start;
	while (ring->first < start && ring->first + ring->size < start + room)
		ring->first = header_at(ring, ring->first)->next;
	*position = ring->last = start;
	ring->end = start + room;
	*header_at(ring, start) = (struct ring_header){ ring->end, len };
	return header_at(ring, start) + 1;
}

struct span ring_entry(const struct byte_ring *ring, uint64_t position)
{
	if (position < ring->first || position >= ring->end)
		return (struct span){ 0 };
	const struct ring_header *header = header_at(ring, position);
	return (struct span){ (const uint8_t *)(header + 1), header->len };
}

uint64_t ring_next(const struct byte_ring *ring, uint64_t position)
{
	return header_at(ring, position)->next;
}
