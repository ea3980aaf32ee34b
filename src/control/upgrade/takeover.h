/* The new weir's part in an upgrade. */
#pragma once

#include "control/run_state.h"

/* Whether a running weir has started this process to replace it. */
bool takeover_is_asked(void);
/* In place of claiming the ports: checks that they are the old weir's, and takes what it has of them. */
bool takeover_begin(struct run *run, struct error *error);
/* Has the old weir stop, and sets `run->state`. The wire waits from here until the workers run. */
bool takeover_take(struct run *run, struct error *error);
/* The last word to the old weir. The second does nothing in a process that is no upgrade. */
void takeover_report_running(struct run *run);
void takeover_report_failure(const struct error *error);
void takeover_fini(struct run *run);
