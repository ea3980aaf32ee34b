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
#include "output/format.h"
#include "output/ipfix.h"
#include "output/queue.h"
#include "output/stats_log.h"

enum {
	THREAD_NAP_US = 10000,
	LOSSLESS_NAP_US = 80000,
	NS_PER_US = 1000,
	WORKER_NAP_US = 500,
	MICROSECONDS = 1000000
};
enum log { LOG_FAST, LOG_PCAP, LOG_IPFIX, LOG_STATS, LOG_FIRST_EVE };
enum { DROPPED_FLOWS = 4093 };
enum { TURN_EVENTS = 256 }; /* from one queue, before the next has its turn */

struct producer {
	struct event_sink sink;
	struct output *output;
	struct queue *queue;
	size_t mark;
	struct counters *counters;
};

struct output {
	struct output_config config;
	struct format_context context;
	char host[HOST_NAME_MAX + 1];
	struct producer *producers;
	struct eve_logs eve;
	struct queued_needs needs;
	struct outlet **outlets; /* by enum log, and then one for each EVE log. NULL for a log that is off */
	struct ipfix *ipfix;
	struct file_store *files; /* or NULL */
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
	const struct queued_needs *needs = &producer->output->needs;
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
		if (!output->outlets[log])
			continue;
		formats[log](&output->outlets[log]->pending, event, &output->context);
		outlet_end_entry(output->outlets[log]);
	}
	output->context.is_repeated_drop = is_repeated_drop(output, event);
	for (size_t i = 0; i < output->eve.count; i++)
		eve_write(output->outlets[LOG_FIRST_EVE + i], event, &output->eve.items[i], &output->context);
	event_counts_add(&output->counts, event);
	if (output->ipfix && event->type == EVENT_FLOW)
		ipfix_add(output->ipfix, event);
}

static void write_stats(struct output *output)
{
	struct stats *stats = atomic_exchange(&output->stats, NULL);
	if (!stats)
		return;
	stats->counters.value[COUNTER_output_lines_lost] = output->counters.value[COUNTER_output_lines_lost];
	stats->counters.value[COUNTER_output_ipfix_lost] = output->counters.value[COUNTER_output_ipfix_lost];
	for (size_t i = 0; i < output->eve.count; i++)
		eve_write_stats(output->outlets[LOG_FIRST_EVE + i], stats, &output->eve.items[i],
				&output->context);
	if (output->outlets[LOG_STATS]) {
		stats_log_format(&output->outlets[LOG_STATS]->pending, stats);
		outlet_end_entry(output->outlets[LOG_STATS]);
	}
	free(stats);
}

static void each_outlet(struct output *output, void (*visit)(struct outlet *outlet))
{
	for (size_t log = 0; log < LOG_FIRST_EVE + output->eve.count; log++)
		if (output->outlets[log])
			visit(output->outlets[log]);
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
	until = (struct timespec){ until.tv_sec + us / MICROSECONDS, us % MICROSECONDS * NS_PER_US };
	return sem_clockwait(semaphore, CLOCK_MONOTONIC, &until) == 0;
}

static void *run(void *argument)
{
	struct output *output = argument;
	for (;;) {
		bool finishing = atomic_load(&output->finishing);
		if (atomic_exchange(&output->reopening, false))
			each_outlet(output, outlet_reopen);
		bool is_behind = take_turns(output);
		if (!is_behind || !finishing)
			write_stats(output);
		if (is_behind)
			continue;
		if (output->ipfix)
			ipfix_flush(output->ipfix);
		each_outlet(output, outlet_flush);
		if (finishing) {
			each_outlet(output, outlet_finish);
			file_store_finish(output->files);
			sem_post(&output->finished);
			return NULL;
		}
		wait_for(&output->wake, output->config.lossless ? LOSSLESS_NAP_US : THREAD_NAP_US);
	}
}

static bool open_logs(struct output *output, struct error *error)
{
	const struct settings *settings = output->config.settings;
	const char *const places[LOG_FIRST_EVE] = {
		[LOG_FAST] = settings->output_fast ? settings->output_fast_to : "",
		[LOG_STATS] = settings->output_stats_interval ? settings->output_stats_log : "",
		[LOG_PCAP] = settings->output_pcap,
		[LOG_IPFIX] = settings->output_ipfix,
	};
	for (size_t log = 0; log < LOG_FIRST_EVE + output->eve.count; log++) {
		const char *place =
			log < LOG_FIRST_EVE ? places[log] : output->eve.items[log - LOG_FIRST_EVE].place;
		const struct outlet_config config = {
			.folder = settings->log_folder,
			.counters = &output->counters,
			.loss = log == LOG_IPFIX ? COUNTER_output_ipfix_lost : COUNTER_output_lines_lost,
			.is_patient = output->config.lossless,
			.is_stopping = &output->stopping,
		};
		if (*place && !(output->outlets[log] = outlet_open(place, &config, error)))
			return false;
	}
	if (output->outlets[LOG_IPFIX])
		output->ipfix =
			ipfix_create(output->outlets[LOG_IPFIX], (uint32_t)settings->output_ipfix_domain);
	return true;
}

static bool open_file_store(struct output *output, struct error *error)
{
	const struct output_config *config = &output->config;
	if (!config->settings->file_store)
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
	if (!open_logs(output, error) || !open_file_store(output, error))
		return false;
	int failure = pthread_create(&output->thread, NULL, run, output);
	return !failure || error_set(error, "cannot start the output thread: %s", strerror(failure));
}

static struct queued_needs needs_of(const struct eve_logs *eve, const struct settings *settings)
{
	struct queued_needs needs = {
		.payload = eve_logs_have(eve, EVE_ALERT, ALERT_PAYLOAD) ||
			   eve_logs_have(eve, EVE_ALERT, ALERT_PRINTABLE) ||
			   eve_logs_have(eve, EVE_ALERT, ALERT_PAYLOAD_LENGTH),
		.packet = eve_logs_have(eve, EVE_ALERT, ALERT_PACKET) || *settings->output_pcap,
		.anomaly_packet = eve_logs_have(eve, EVE_ANOMALY, ANOMALY_PACKET_HEADER),
		.macs = eve_logs_have(eve, EVE_LOG, LOG_ETHERNET),
	};
	for (size_t i = 0; needs.payload && i < eve->count; i++)
		needs.stream_bytes =
			(uint16_t)max_u64(needs.stream_bytes, eve_log_stream_bytes(&eve->items[i]));
	return needs;
}

static struct event_sink sink_for(const struct eve_logs *eve, const struct output_config *config)
{
	const struct settings *settings = config->settings;
	const bool logs_flows = eve_logs_write(eve, EVE_FLOW) || eve_logs_write(eve, EVE_NETFLOW);
	struct event_sink sink = {
		.emit = emit,
		.records = eve_logs_plan(eve),
		.wants_flows = logs_flows || *settings->output_ipfix,
		.wants_history = logs_flows || eve_logs_have(eve, EVE_LOG, LOG_ETHERNET),
		.may_wait = config->lossless,
		.drops_a_second = config->is_inline && eve_logs_write(eve, EVE_DROP)
					  ? (uint32_t)settings->output_drop_rate
					  : 0,
		.limits_a_second = (uint32_t)settings->output_limit_rate,
	};
	for (size_t i = 0; i < eve->count; i++)
		sink.anomalies |= eve_log_anomalies(&eve->items[i]);
	return sink;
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
		.host = *settings->sensor_name ? settings->sensor_name : output->host,
		.port_names = config->port_names,
	};
	hash_key_init(&output->context.key);
	output->started_at = time(NULL);
	const bool is_understood = eve_logs_read(&output->eve, settings, error);
	output->outlets = heap_zalloc(LOG_FIRST_EVE + output->eve.count, sizeof(struct outlet *));
	output->needs = needs_of(&output->eve, settings);
	const struct event_sink sink = sink_for(&output->eve, config);
	output->producers = heap_zalloc(config->workers, sizeof *output->producers);
	for (unsigned i = 0; i < config->workers; i++) {
		output->producers[i] = (struct producer){ .sink = sink,
							  .output = output,
							  .queue = queue_create(settings->output_queue) };
		output->producers[i].sink.record_room = heap_zalloc(1, MAX_RECORD_BYTES);
	}
	if (!is_understood || !start(output, error)) {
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
	sem_post(&output->wake);
}

void output_stats(struct output *output, const struct counters *total)
{
	struct timeval now;
	gettimeofday(&now, NULL);
	const struct stats stats = { *total, (uint64_t)now.tv_sec * MICROSECONDS + (uint64_t)now.tv_usec,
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
	ipfix_destroy(output->ipfix);
	each_outlet(output, outlet_close);
	for (unsigned i = 0; i < output->config.workers; i++) {
		queue_destroy(output->producers[i].queue);
		free(output->producers[i].sink.record_room);
	}
	eve_logs_fini(&output->eve);
	free(output->context.record_room);
	free(output->outlets);
	free(output->producers);
	free(output);
}
