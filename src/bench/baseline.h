/* The baseline: a memory port's frames on the workers' lcores, sent on unread. */
#pragma once

#include "bench/memory_port.h"

/* Takes a meter for each queue. */
void baseline_measure(struct port *port, struct meter *meters);
