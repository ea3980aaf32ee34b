/* The thread polls the queues between naps, so that a worker never makes a system call to wake it. */
#include "weir/output.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "output/log_file.h"
#include "output/queue.h"
#include "weir/heap.h"

enum { THREAD_NAP_US = 10000, WORKER_NAP_US = 500, FLUSH_BYTES = 64 * KIB, FILES_MOST = 2 };
enum { TURN_RECORDS = 256 }; /* from one queue, before the next has its turn */

struct producer {
	struct event_sink sink;
	const struct output *output;
	struct queue *queue;
	struct counters *counters;
};

struct output {
	struct output_config config;
	struct format_context context;
	char host[HOST_NAME_MAX + 1];
	struct producer *producers;
	struct log_file files[FILES_MOST];
	unsigned file_count;
	struct counters counters;
	pthread_t thread;
	atomic_bool finishing, reopening;
};

static void emit(struct event_sink *sink, const struct event *event)
{
	struct producer *producer = CONTAINER_OF(sink, struct producer, sink);
	const struct output_config *config = &producer->output->config;
	size_t size = record_size(event, config->settings);
	struct record *record;
	while (!(record = queue_reserve(producer->queue, size))) {
		if (!config->lossless) {
			COUNT(producer->counters, output_queue_full);
			return;
		}
		usleep(WORKER_NAP_US);
	}
	record_fill(record, event, config->settings);
	queue_publish(producer->queue);
}

static void write_record(struct output *output, const struct record *record)
{
	for (struct log_file *file = output->files; file < output->files + output->file_count; file++) {
		file->format(&file->pending, record, &output->context);
		if (file->pending.len >= FLUSH_BYTES)
			log_file_flush(file, &output->counters);
	}
}

/* Returns whether any queue may hold more. */
static bool take_turns(struct output *output)
{
	bool more = false;
	for (unsigned i = 0; i < output->config.workers; i++) {
		struct queue *queue = output->producers[i].queue;
		unsigned taken = 0;
		for (const struct record *record; taken < TURN_RECORDS && (record = queue_front(queue));
		     taken++) {
			write_record(output, record);
			queue_pop(queue);
		}
		more |= taken == TURN_RECORDS;
	}
	return more;
}

static void *run(void *argument)
{
	struct output *output = argument;
	for (;;) {
		bool finishing = atomic_load(&output->finishing);
		if (atomic_exchange(&output->reopening, false))
			for (unsigned i = 0; i < output->file_count; i++)
				log_file_reopen(&output->files[i]);
		if (take_turns(output))
			continue;
		for (unsigned i = 0; i < output->file_count; i++)
			log_file_flush(&output->files[i], &output->counters);
		if (finishing)
			return NULL;
		usleep(THREAD_NAP_US);
	}
}

static bool add_file(struct output *output, const char *name, format_fn *format, struct error *error)
{
	struct log_file *file = &output->files[output->file_count];
	if (!log_file_open(file, output->config.settings->log_folder, name, error))
		return false;
	file->format = format;
	output->file_count++;
	return true;
}

static bool start(struct output *output, struct error *error)
{
	const struct settings *settings = output->config.settings;
	if (settings->output_eve && !add_file(output, "eve.json", eve_format, error))
		return false;
	if (settings->output_fast && !add_file(output, "fast.log", fast_format, error))
		return false;
	int failure = pthread_create(&output->thread, NULL, run, output);
	return !failure || error_set(error, "cannot start the output thread: %s", strerror(failure));
}

struct output *output_create(const struct output_config *config, struct error *error)
{
	const struct settings *settings = config->settings;
	struct output *output = heap_zalloc(1, sizeof *output);
	output->config = *config;
	gethostname(output->host, sizeof output->host - 1);
	output->context = (struct format_context){
		.settings = settings,
		.host = *settings->sensor_name ? settings->sensor_name : output->host,
		.port_names = config->port_names,
	};
	output->producers = heap_zalloc(config->workers, sizeof *output->producers);
	for (unsigned i = 0; i < config->workers; i++)
		output->producers[i] = (struct producer){ .sink.emit = emit,
							  .output = output,
							  .queue = queue_create(settings->output_queue) };
	if (!start(output, error)) {
		output_destroy(output);
		return NULL;
	}
	return output;
}

struct event_sink *output_sink(struct output *output, unsigned worker, struct counters *counters)
{
	output->producers[worker].counters = counters;
	return &output->producers[worker].sink;
}

void output_reopen(struct output *output)
{
	atomic_store(&output->reopening, true);
}

void output_finish(struct output *output)
{
	atomic_store(&output->finishing, true);
	pthread_join(output->thread, NULL);
}

const struct counters *output_counters(const struct output *output)
{
	return &output->counters;
}

void output_destroy(struct output *output)
{
	for (unsigned i = 0; i < output->file_count; i++)
		log_file_close(&output->files[i]);
	for (unsigned i = 0; i < output->config.workers; i++)
		queue_destroy(output->producers[i].queue);
	free(output->producers);
	free(output);
}
