#include "output/file_store.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/heap.h"
#include "output/file_drafts.h"
#include "output/queue.h"

enum { NAP_US = 2000, WORKER_NAP_US = 200, TURN_PIECES = 256 };

struct producer {
	struct file_sink sink;
	struct queue *queue;
	size_t data_room; /* the rest of the queue is kept for the ends of files */
	bool may_wait;
};

struct file_store {
	struct file_drafts *drafts;
	struct producer *producers;
	unsigned count;
	pthread_t thread;
	bool is_running;
	atomic_bool is_finishing;
};

static struct file_piece *reserve(struct producer *producer, const struct file_piece *piece)
{
	const size_t waiting = queue_published(producer->queue) - queue_consumed(producer->queue);
	if (piece->kind == PIECE_BYTES && waiting > producer->data_room)
		return NULL;
	return queue_reserve(producer->queue, sizeof *piece + piece->bytes.len);
}

static bool put(struct file_sink *sink, const struct file_piece *piece)
{
	struct producer *producer = CONTAINER_OF(sink, struct producer, sink);
	struct file_piece *copy;
	while (!(copy = reserve(producer, piece))) {
		if (!producer->may_wait)
			return false;
		usleep(WORKER_NAP_US);
	}
	*copy = *piece;
	if (piece->bytes.len)
		copy->bytes.data = memcpy(copy + 1, piece->bytes.data, piece->bytes.len);
	queue_publish(producer->queue);
	return true;
}

/* Returns whether there was anything to do. */
static bool take_turns(struct file_store *store)
{
	bool was_busy = false;
	for (struct producer *producer = store->producers; producer < store->producers + store->count;
	     producer++) {
		const struct file_piece *piece;
		for (unsigned i = 0; i < TURN_PIECES && (piece = queue_front(producer->queue)); i++) {
			file_drafts_take(store->drafts, piece);
			queue_pop(producer->queue);
			was_busy = true;
		}
	}
	return was_busy;
}

static void *run(void *argument)
{
	struct file_store *store = argument;
	for (;;) {
		const bool is_finishing = atomic_load(&store->is_finishing);
		file_drafts_tend(store->drafts);
		if (take_turns(store))
			continue;
		if (is_finishing)
			return NULL;
		usleep(NAP_US);
	}
}

struct file_store *file_store_create(const struct settings *settings, unsigned workers, bool is_lossless,
				     struct counters *counters, struct error *error)
{
	enum { WORKER_SHIFT = 56 };
	struct file_drafts *drafts = file_drafts_create(settings, counters, error);
	if (!drafts)
		return NULL;
	struct file_store *store = heap_zalloc(1, sizeof *store);
	store->drafts = drafts;
	store->producers = heap_zalloc(workers, sizeof *store->producers);
	for (; store->count < workers; store->count++)
		store->producers[store->count] =
			(struct producer){ { put, (uint64_t)store->count << WORKER_SHIFT },
					   queue_create(settings->file_store_queue),
					   settings->file_store_queue / 4 * 3,
					   is_lossless };
	const int failure = pthread_create(&store->thread, NULL, run, store);
	store->is_running = !failure;
	if (!failure)
		return store;
	error_set(error, "cannot start the thread that stores files: %s", strerror(failure));
	file_store_destroy(store);
	return NULL;
}

struct file_sink *file_store_sink(struct file_store *store, unsigned worker)
{
	return &store->producers[worker].sink;
}

void file_store_finish(struct file_store *store)
{
	if (!store || !store->is_running)
		return;
	atomic_store(&store->is_finishing, true);
	pthread_join(store->thread, NULL);
	store->is_running = false;
}

void file_store_destroy(struct file_store *store)
{
	if (!store)
		return;
	file_store_finish(store);
	for (unsigned i = 0; i < store->count; i++)
		queue_destroy(store->producers[i].queue);
	file_drafts_destroy(store->drafts);
	free(store->producers);
	free(store);
}
