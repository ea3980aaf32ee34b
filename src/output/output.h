/* The output thread. Each worker copies its events into a queue of its own; the thread writes the logs. */
#pragma once

#include "verdict/event.h"

struct output;

struct output_config {
	const struct settings *settings;
	unsigned workers;
	bool is_inline;
	bool lossless; /* a worker waits at a full queue; otherwise the event is lost, and counted */
	bool discards; /* events are formatted, for their cost, and go nowhere */
	const char *const *port_names; /* by packet_port_index(); NULL for a capture */
};

/* Opens the logs and starts the thread. */
struct output *output_create(const struct output_config *config, struct error *error);
/* For that worker alone, which also owns `counters`. */
struct event_sink *output_sink(struct output *output, unsigned worker, struct counters *counters);
/* Other logs take three steps: open them, have each worker serve them between two bursts, and change to them.
 */
struct logs *output_open_logs(struct output *output, const struct settings *settings, struct error *error);
void output_serve_logs(struct output *output, unsigned worker, const struct logs *logs);
void output_change_logs(struct output *output, struct logs *logs);
/* Has the logs opened afresh, after rotation. */
void output_reopen(struct output *output);
/* Logs a `stats` event. It replaces one that has not been written yet. */
void output_stats(struct output *output, const struct counters *total);
/* Notes the events that are queued now. Once they are past, nothing here refers to their rules. */
void output_mark(struct output *output);
bool output_is_past_mark(const struct output *output);
/* The run has been told to stop, so from here on readers are waited for only briefly. */
void output_hurry(struct output *output);
/* Writes what is queued and ends the thread. Call it once the workers have stopped. */
void output_finish(struct output *output);
/* The same, but it waits only briefly. Call it again until it returns true. */
bool output_try_finish(struct output *output);
const struct counters *output_counters(const struct output *output);
void output_destroy(struct output *output);
