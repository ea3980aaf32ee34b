/*
 * Flows, thresholds and xbits on their way to the next process, in a file or in memory:
 *
 *     "weirstat"  version (4 bytes)  CRC-32C of the records (4)  when it was saved (8)  records, as
 * base/saved.h has them
 */
#pragma once

#include "control/run_state.h"

/* The ports as text, which two runs must share for one to continue the other. The caller frees it. */
char *state_describe_ports(const struct options *options);

/* Once the workers have been stopped. */
bool state_write(const struct run *run, int descriptor, struct error *error);
/* Sets `run->state`, or says what is wrong with what the descriptor holds. */
bool state_read(struct run *run, int descriptor, struct error *error);
/* Once the workers have taken it. */
void state_release(struct run *run);

/* The same with `state.file`, if this run uses one. They log what goes wrong, since the run can do without.
 */
bool state_file_is_used(const struct run *run);
void state_file_write(const struct run *run);
void state_file_read(struct run *run);
