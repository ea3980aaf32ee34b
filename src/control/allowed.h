/* `weirctl allow`: hosts that are exempt from drop rules for a while. */
#pragma once

#include <jansson.h>

#include "base/saved.h"
#include "control/run_state.h"
#include "verdict/exemptions.h"

/* Replaces any for the same host and sid; one that has expired only removes that. Counts the flows that it
 * unblocks. */
bool allowed_add(struct run *run, const struct exemption *exemption, size_t *unblocked, struct error *error);
/* Call it every so often. */
void allowed_expire(struct run *run);
json_t *allowed_describe(const struct run *run);

/* For the next process. That restores them before its workers run. */
void allowed_save(const struct run *run, struct saver *saver);
void allowed_restore(struct run *run, struct span records);
