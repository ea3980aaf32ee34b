/* What a candidate rule set would have changed so far. */
#pragma once

#include <jansson.h>

#include "control/run_state.h"

/* Of `run->candidate`, while the workers exist. The caller owns it. */
json_t *trial_report(struct run *run);
