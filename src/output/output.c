/*
 * The thread polls the queues between naps, so that a live worker never makes a system call to wake it. A
 * worker that may wait does wake it when its queue is full, so then the naps are longer.
 */
#include "output/output.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/heap.h"
#include "output/file_store.h"
#include "output/logs.h"
#include "output/queue.h"
#include "output/stats_log.h"

enum { THREAD_NAP_US = 10000, LOSSLESS_NAP_US = 80000, NS_PER_US = 1000, WORKER_NAP_US = 500 };
enum { DROPPED_FLOWS = 4093 };
enum { TURN_EVENTS = 256 }; /* from one queue, before the next has its turn */

struct producer {
	struct event_sink sink;
	struct output *output;
	struct queue *queue;
	struct queued_needs needs;
	size_t mark;
	struct counters *counters;
};

struct output {
	struct output_config config;
	struct format_context context;
	char host[HOST_NAME_MAX + 1];
	struct producer *producers;
	struct logs *logs;
	_Atomic(struct logs *) next_logs; /* for the thread to change to */
	struct file_store *files;	  /* or NULL */
	struct counters counters;
	struct event_counts counts;
	uint64_t dropped_flows[DROPPED_FLOWS]; /* the latest, each with its direction, by hash */
	pthread_t thread;
	sem_t wake, finished;
	atomic_bool finishing, reopening, stopping;

	time_t started_at;
	_Atomic(struct stats *) stats; /* the latest, until they are written */
};

static void emit(struct event_sink *sink, const struct event *event)
{
	struct producer *producer = CONTAINER_OF(sink, struct producer, sink);
	const struct queued_needs *needs = &producer->needs;
	size_t size = queued_size(event, needs);
	struct queued *queued;
	while (!(queued = queue_reserve(producer->queue, size))) {
		if (!sink->may_wait) {
			COUNT(producer->counters, output_queue_full);
			return;
		}
		sem_post(&producer->output->wake);
		usleep(WORKER_NAP_US);
	}
	queued_fill(queued, event, event->flow && sink->flows ? flow_history(sink->flows, event->flow) : NULL,
		    needs);
	queued->is_at_exit = sink->flows && flow_table_is_flushing(sink->flows);
	if (event->type == EVENT_DROP || event->type == EVENT_LIMIT) {
		struct event_allowance *allowance = event->type == EVENT_DROP
							    ? &sink->drops[queued->decoded.drop]
							    : &sink->limits[event->limit];
		queued->unlogged = allowance->unlogged;
		allowance->unlogged = 0;
	}
	queue_publish(producer->queue);
}

static bool is_repeated_drop(struct output *output, const struct queued *event)
{
	if (event->type != EVENT_DROP || !event->has_flow)
		return false;
	const uint64_t key = event->flow_id << 1 | event->direction;
	uint64_t *known = &output->dropped_flows[key % DROPPED_FLOWS];
	const bool is_repeated = *known == key;
	*known = key;
	return is_repeated;
}

static void write_event(struct output *output, const struct queued *event)
{
	static format_fn *const formats[] = { [LOG_FAST] = fast_format, [LOG_PCAP] = pcapng_format };
	for (enum log log = 0; log < COUNT_OF(formats); log++) {
		if (!output->logs->outlets[log])
			continue;
		formats[log](&output->logs->outlets[log]->pending, event, &output->context);
		outlet_end_entry(output->logs->outlets[log]);
	}
	output->context.is_repeated_drop = is_repeated_drop(output, event);
	for (size_t i = 0; i < output->logs->eve.count; i++)
		eve_write(output->logs->outlets[LOG_FIRST_EVE + i], event, &output->logs->eve.items[i],
			  &output->context);
	event_counts_add(&output->counts, event);
	if (output->logs->ipfix && event->type == EVENT_FLOW)
		ipfix_add(output->logs->ipfix, event);
}

static void write_stats(struct output *output)
{
	struct stats *stats = atomic_exchange(&output->stats, NULL);
	if (!stats)
		return;
	stats->counters.value[COUNTER_output_lines_lost] = output->counters.value[COUNTER_output_lines_lost];
	stats->counters.value[COUNTER_output_ipfix_lost] = output->counters.value[COUNTER_output_ipfix_lost];
	for (size_t i = 0; i < output->logs->eve.count; i++)
		eve_write_stats(output->logs->outlets[LOG_FIRST_EVE + i], stats, &output->logs->eve.items[i],
				&output->context);
	if (output->logs->outlets[LOG_STATS]) {
		stats_log_format(&output->logs->outlets[LOG_STATS]->pending, stats);
		outlet_end_entry(output->logs->outlets[LOG_STATS]);
	}
	free(stats);
}

/* Returns whether any queue may hold more. */
static bool take_turns(struct output *output)
{
	bool more = false;
	for (unsigned i = 0; i < output->config.workers; i++) {
		struct queue *queue = output->producers[i].queue;
		unsigned taken = 0;
		for (const struct queued *event; taken < TURN_EVENTS && (event = queue_front(queue));
		     taken++) {
			write_event(output, event);
			queue_pop(queue);
		}
		more |= taken == TURN_EVENTS;
	}
	return more;
}

static bool wait_for(sem_t *semaphore, long most_us)
{
	struct timespec until;
	clock_gettime(CLOCK_MONOTONIC, &until);
	long us = until.tv_nsec / NS_PER_US + most_us;
	until = (struct timespec){ until.tv_sec + us / US_PER_S, us % US_PER_S * NS_PER_US };
	return sem_clockwait(semaphore, CLOCK_MONOTONIC, &until) == 0;
}

static void use_settings(struct output *output, const struct settings *settings)
{
	output->context.host = *settings->sensor_name ? settings->sensor_name : output->host;
}

static void change_logs(struct output *output)
{
	logs_flush(output->logs);
	logs_each(output->logs, outlet_finish);
	logs_close(output->logs);
	output->logs = atomic_exchange(&output->next_logs, NULL);
	use_settings(output, output->logs->settings);
}

static void *run(void *argument)
{
	struct output *output = argument;
	for (;;) {
		bool finishing = atomic_load(&output->finishing);
		if (atomic_exchange(&output->reopening, false))
			logs_each(output->logs, outlet_reopen);
		if (atomic_load(&output->next_logs))
			change_logs(output);
		bool is_behind = take_turns(output);
		if (!is_behind || !finishing)
			write_stats(output);
		if (is_behind)
			continue;
		logs_flush(output->logs);
		if (finishing) {
			logs_each(output->logs, outlet_finish);
			file_store_finish(output->files);
			sem_post(&output->finished);
			return NULL;
		}
		wait_for(&output->wake, output->config.lossless ? LOSSLESS_NAP_US : THREAD_NAP_US);
	}
}

static bool open_file_store(struct output *output, struct error *error)
{
	const struct output_config *config = &output->config;
	if (!config->settings->file_store || config->discards)
		return true;
	output->files = file_store_create(config->settings, config->workers, config->lossless,
					  &output->counters, error);
	for (unsigned i = 0; output->files && i < config->workers; i++) {
		struct record_plan *plan = &output->producers[i].sink.records;
		plan->file_sink = file_store_sink(output->files, i);
		plan->file_contents |= config->settings->file_store_all ? CONTENTS_STORE : 0;
	}
	return output->files;
}

static bool start(struct output *output, struct error *error)
{
	if (!open_file_store(output, error))
		return false;
	int failure = pthread_create(&output->thread, NULL, run, output);
	return !failure || error_set(error, "cannot start the output thread: %s", strerror(failure));
}

struct output *output_create(const struct output_config *config, struct error *error)
{
	const struct settings *settings = config->settings;
	struct output *output = heap_zalloc(1, sizeof *output);
	output->config = *config;
	sem_init(&output->wake, false, 0);
	sem_init(&output->finished, false, 0);
	gethostname(output->host, sizeof output->host - 1);
	output->context = (struct format_context){
		.settings = settings,
		.is_inline = config->is_inline,
		.record_room = heap_zalloc(1, MAX_RECORD_BYTES),
		.port_names = config->port_names,
	};
	hash_key_init(&output->context.key);
	output->started_at = time(NULL);
	use_settings(output, settings);
	output->logs = output_open_logs(output, settings, error);
	output->producers = heap_zalloc(config->workers, sizeof *output->producers);
	for (unsigned i = 0; i < config->workers; i++) {
		output->producers[i] = (struct producer){ .sink = { emit, .may_wait = config->lossless },
							  .output = output,
							  .queue = queue_create(settings->output_queue) };
		output->producers[i].sink.record_room = heap_zalloc(1, MAX_RECORD_BYTES);
		if (output->logs)
			output_serve_logs(output, i, output->logs);
	}
	if (!output->logs || !start(output, error)) {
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

struct logs *output_open_logs(struct output *output, const struct settings *settings, struct error *error)
{
	if (atomic_load(&output->next_logs)) {
		error_set(error, "the last change of the logs is still under way");
		return NULL;
	}
	return logs_open(settings,
			 &(struct outlet_config){ .counters = &output->counters,
						  .discards = output->config.discards,
						  .is_patient = output->config.lossless,
						  .is_stopping = &output->stopping },
			 error);
}

void output_serve_logs(struct output *output, unsigned worker, const struct logs *logs)
{
	output->producers[worker].needs = logs_needs(logs);
	logs_plan_sink(logs, output->config.is_inline, &output->producers[worker].sink);
}

void output_change_logs(struct output *output, struct logs *logs)
{
	atomic_store(&output->next_logs, logs);
	sem_post(&output->wake);
}

void output_reopen(struct output *output)
{
	atomic_store(&output->reopening, true);
	sem_post(&output->wake);
}

void output_stats(struct output *output, const struct counters *total)
{
	struct timeval now;
	gettimeofday(&now, NULL);
	const struct stats stats = { *total, (uint64_t)now.tv_sec * US_PER_S + (uint64_t)now.tv_usec,
				     max_u64(now.tv_sec, output->started_at) - output->started_at,
				     output->config.is_inline, &output->counts };
	free(atomic_exchange(&output->stats, heap_copy(&stats, sizeof stats)));
}

void output_mark(struct output *output)
{
	for (unsigned i = 0; i < output->config.workers; i++)
		output->producers[i].mark = queue_published(output->producers[i].queue);
}

bool output_is_past_mark(const struct output *output)
{
	for (unsigned i = 0; i < output->config.workers; i++)
		if (queue_consumed(output->producers[i].queue) < output->producers[i].mark)
			return false;
	return true;
}

void output_hurry(struct output *output)
{
	atomic_store(&output->stopping, true);
}

bool output_try_finish(struct output *output)
{
	atomic_store(&output->finishing, true);
	sem_post(&output->wake);
	return wait_for(&output->finished, LOSSLESS_NAP_US) && pthread_join(output->thread, NULL) == 0;
}

void output_finish(struct output *output)
{
	while (!output_try_finish(output))
		continue;
}

const struct counters *output_counters(const struct output *output)
{
	return &output->counters;
}

void output_destroy(struct output *output)
{
	file_store_destroy(output->files);
	logs_close(output->logs);
	logs_close(output->next_logs);
	for (unsigned i = 0; i < output->config.workers; i++) {
		queue_destroy(output->producers[i].queue);
		free(output->producers[i].sink.record_room);
	}
	free(output->context.record_room);
	free(output->producers);
	free(output);
}
