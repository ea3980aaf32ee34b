/* A bounded queue of blocks of any size, from one thread to one other, without locks or copies. */
#pragma once

#include <stddef.h>

struct queue;

struct queue *queue_create(size_t bytes);
void queue_destroy(struct queue *queue);

/* The producer's. Room for a 16-byte aligned block of under half the queue, or NULL while there is none. */
void *queue_reserve(struct queue *queue, size_t size);
void queue_publish(struct queue *queue);

/* The consumer's. The oldest block, or NULL. */
const void *queue_front(struct queue *queue);
void queue_pop(struct queue *queue);

/* Any thread's: how much has ever been published, and how much of that has been popped. */
size_t queue_published(struct queue *queue);
size_t queue_consumed(struct queue *queue);
