/*
 * The names of flowbits and flowints, for logs. An id is a hash of its name, and a flow may keep it past
 * any reload, so the names last as long as the process. They are under a lock: not for the packet path.
 */
#pragma once

#include <stdint.h>

void state_name_note(uint32_t id, const char *name);
/* NULL if no rule has had it. */
const char *state_name(uint32_t id);
