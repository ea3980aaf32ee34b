/*
 * Writes the files that `filestore` keeps, in Suricata's version 2 layout: FOLDER/ab/abcdef..., named by
 * their SHA-256. A rule may choose a file at any time until it ends, so workers pass on each file as it
 * comes, and say at its end whether to keep it. This has its own thread and queues, so a slow disk costs no
 * alerts.
 */
#pragma once

#include "protocol/file_contents.h"

struct file_store;

/* `counters` takes those that start with `file_store`. With `is_lossless` a worker waits for room. */
struct file_store *file_store_create(const struct settings *settings, unsigned workers, bool is_lossless,
				     struct counters *counters, struct error *error);
struct file_sink *file_store_sink(struct file_store *store, unsigned worker);
/* These two take NULL. Once the workers have finished, the first waits until all is written. */
void file_store_finish(struct file_store *store);
void file_store_destroy(struct file_store *store);
