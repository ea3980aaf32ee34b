/* What --try and --why print at the end of a capture. */
#pragma once

#include "control/run_state.h"

/* Before the traffic, so that a mistake is found early. */
bool findings_check(const struct options *options, struct error *error);
/* Once the workers have finished, and before they are destroyed. */
void findings_gather(struct run *run);
/* False past --max-new-blocks, or if the evidence cannot be written. */
bool findings_print(struct run *run, FILE *out, struct error *error);
