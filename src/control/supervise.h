/* What the main thread does while the workers run. */
#pragma once

#include "control/run_state.h"

/* Blocks the signals that weir handles, for threads yet to start too, and returns a signalfd for them. */
int supervise_signals(void);
/* Each returns once the workers have finished. */
void supervise_capture(struct run *run);
bool supervise_live(struct run *run, struct error *error);
/* Waits until the logs are written, or, after SIGINT or SIGTERM, until their readers have had their time. */
void supervise_output(struct run *run);
