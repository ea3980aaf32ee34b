/* The old weir's part in an upgrade. */
#pragma once

#include "control/run_state.h"

/* Starts the new weir. Traffic goes on. */
bool handover_request(struct run *run, struct error *error);
/* Readable when the new weir has something to say; -1 if there is none. */
int handover_descriptor(const struct run *run);
/* Does not wait. Returns whether the new weir is ready, and so the workers are to stop. */
bool handover_step(struct run *run);
/* Stops the workers, and passes their state on. Ports that have one owner are closed first. */
void handover_finish(struct run *run);
/* A new weir that is not yet ready gives up. */
void handover_fini(struct run *run);
