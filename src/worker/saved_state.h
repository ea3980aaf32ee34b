/* A worker's share of the state that outlives the process. Both run on the worker, outside its loop. */
#pragma once

#include "worker/worker.h"

/* Into the worker's `saved`. */
void worker_save(struct worker *worker);
/* Takes those of all the last process's flows that are now this worker's. */
void worker_restore(struct worker *worker, struct span records);
