/* The settings of the logs, which a reload changes too. */
#pragma once

#include "control/run_state.h"

bool shapes_logs(const char *key);
/* Changes the logs if the configuration now asks for others, and says so in `report`. */
void log_options_refresh(struct run *run, FILE *report);
/* Once the output thread has ended. */
void log_options_fini(struct run *run);
