/* What a drop rule needs of a flow that is idle, or that leaves the table. Only inline workers ask. */
#pragma once

#include "flow/flow.h"

/* Its `user` is the engine. */
extern const struct flow_guard idle_guard;
