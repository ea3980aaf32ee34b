#include "output/queue.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/heap.h"

enum { ALIGNMENT = 16 };

/* A block never wraps: a filler takes up the end of the buffer instead. */
struct header {
	_Alignas(ALIGNMENT) size_t size; /* with this header */
	bool is_filler;
};

/* The positions only grow. */
struct queue {
	uint8_t *buffer;
	size_t capacity;
	size_t reserved;
	atomic_size_t published;
	char apart[CACHE_LINE];
	atomic_size_t consumed;
};

static size_t aligned(size_t size)
{
	return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static struct header *header_at(const struct queue *queue, size_t position)
{
	return (struct header *)(queue->buffer + position % queue->capacity);
}

struct queue *queue_create(size_t bytes)
{
	struct queue *queue = heap_zalloc(1, sizeof *queue);
	queue->capacity = aligned(bytes);
	queue->buffer = heap_zalloc(1, queue->capacity);
	return queue;
}

void queue_destroy(struct queue *queue)
{
	free(queue->buffer);
	free(queue);
}

void *queue_reserve(struct queue *queue, size_t size)
{
	size_t position = atomic_load_explicit(&queue->published, memory_order_relaxed);
	size_t used = position - atomic_load_explicit(&queue->consumed, memory_order_acquire);
	size_t needed = sizeof(struct header) + aligned(size);
	size_t to_end = queue->capacity - position % queue->capacity;
	size_t filler = needed > to_end ? to_end : 0;
	if (used + filler + needed > queue->capacity)
		return NULL;
	if (filler)
		*header_at(queue, position) = (struct header){ .size = filler, .is_filler = true };
	struct header *header = header_at(queue, position + filler);
	*header = (struct header){ .size = needed };
	queue->reserved = position + filler + needed;
	return header + 1;
}

void queue_publish(struct queue *queue)
{
	atomic_store_explicit(&queue->published, queue->reserved, memory_order_release);
}

const void *queue_front(struct queue *queue)
{
	for (;;) {
		size_t position = atomic_load_explicit(&queue->consumed, memory_order_relaxed);
		if (position == atomic_load_explicit(&queue->published, memory_order_acquire))
			return NULL;
		const struct header *header = header_at(queue, position);
		if (!header->is_filler)
			return header + 1;
		queue_pop(queue);
	}
}

void queue_pop(struct queue *queue)
{
	size_t position = atomic_load_explicit(&queue->consumed, memory_order_relaxed);
	atomic_store_explicit(&queue->consumed, position + header_at(queue, position)->size,
			      memory_order_release);
}

size_t queue_published(struct queue *queue)
{
	return atomic_load(&queue->published);
}

size_t queue_consumed(struct queue *queue)
{
	return atomic_load(&queue->consumed);
}
